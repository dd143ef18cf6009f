// The atoms as the md model's kernels see them, and the sums over them.
#pragma once

#include <array>
#include <cstdint>

#include "godwit/math/fixed_point.hpp"
#include "godwit/models/md/parameters.hpp"

namespace godwit::md {

/// What kernels tell the host, in its own memory. Many threads may set one alarm at once.
struct Alarms {
  /// Whether an atom has moved more than half the skin since the lists were built, is about to at
  /// its present speed, or would in a single step.
  int lists_outdated;
  int lists_expiring;
  int skin_too_thin;
  /// Whether there is such a fault, and an atom that has it.
  int overlap;
  int too_fast;
  std::uint64_t overlapping_id;
  std::uint64_t fast_id;
};

/// A rank's own atoms have the same indices in the store and in the working arrays. In those, the
/// ghosts follow from `first_ghost` on, and each axis is a column of `stride` values.
struct Atoms {
  /// Unlike the store's, these positions are not wrapped between two rebuilds.
  KOKKOS_FORCEINLINE_FUNCTION double& x(int d, std::int64_t i) const {
    return positions[d * stride + i];
  }
  /// Where an own atom was at the last rebuild.
  KOKKOS_FORCEINLINE_FUNCTION double& listed_x(int d, std::int64_t i) const {
    return positions[(3 + d) * stride + i];
  }
  /// In quanta.
  KOKKOS_FORCEINLINE_FUNCTION std::int64_t& force(int d, std::int64_t i) const {
    return forces[d * stride + i];
  }
  KOKKOS_FORCEINLINE_FUNCTION Real3 position(std::int64_t i) const {
    return {x(0, i), x(1, i), x(2, i)};
  }

  KOKKOS_FORCEINLINE_FUNCTION void report_overlap(std::int64_t i) const {
    alarms->overlap = 1;
    alarms->overlapping_id = store.id(i);
  }

  /// The same arrays with the indices (atom, axis).
  template <class T>
  using View = Kokkos::View<T**, Kokkos::LayoutLeft, DeviceSpace, Kokkos::MemoryUnmanaged>;
  View<double> position_view() const { return View<double>(positions, stride, 3); }
  View<std::int64_t> force_view() const { return View<std::int64_t>(forces, stride, 3); }

  Columns store;
  std::int64_t count;
  std::int64_t first_ghost;
  std::int64_t ghosts;
  std::int64_t stride;
  double* positions;
  std::int64_t* forces;
  Alarms* alarms;
};

/// The sums of `Pair::moments` over some pairs.
struct PairSums {
  KOKKOS_FORCEINLINE_FUNCTION PairSums& operator+=(const PairSums& more) {
    for (int k = 0; k < 3; ++k) moments[k] += more.moments[k];
    return *this;
  }

  /// 4 (r^-12 - r^-6)
  Tally energy() const { return times(4, moments[1]) + times(-4, moments[0]); }
  /// r . f = 48 r^-12 - 24 r^-6
  Tally virial() const { return times(48, moments[1]) + times(-24, moments[0]); }
  Tally pairs() const { return moments[2]; }

  std::array<Tally, 3> moments{};

 private:
  static Tally times(int factor, Tally term) {
    if (factor < 0) term = Tally{~term.low, ~term.high} + Tally::of(1);
    Tally product;
    for (int k = 0; k < std::abs(factor); ++k) product += term;
    return product;
  }
};

/// The scale of all the model's sums. Its tallies count the same `quantum` as the pairs' terms.
inline FixedPoint sum_scale() { return FixedPoint::fine(0x1p99 * quantum); }

/// Of this rank's atoms.
Tally kinetic_energy(const Particles& store);
Tally momentum(const Particles& store, int axis);

}  // namespace godwit::md
