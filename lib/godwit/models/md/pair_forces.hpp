// The forces in plain form, which is the GPU's path: a thread sums all the pairs of one atom, from
// a full neighbour list, and so needs no atomic operation. The CPU's tuned form is in cpu/md.hpp.
#pragma once

#include "godwit/device/loops.hpp"
#include "godwit/models/md/atoms.hpp"
#include "godwit/particles/neighbor_list.hpp"

namespace godwit::md {

class PairForces {
 public:
  /// Whether a pair is listed once, so that ghosts collect forces which must be sent back.
  static constexpr bool half_lists = false;
  /// The parts that `add_interior` is split into.
  static constexpr int interior_parts = 1;
  static constexpr int cluster_size = 1;

  PairForces(const Parameters& p, const BlockBounds& block) : p_(&p), list_(block, p.reach()) {}

  /// The cells by which the own atoms are to be sorted, for the density round a typical atom.
  CellList make_cells(const Region& block, double /*density*/) const {
    const double side = p_->reach() / 2;
    return {block, {side, side, side}, 0};
  }

  /// The ghosts' positions must be filled.
  void build(const Atoms& atoms, const Bins& /*own_atoms*/) {
    neighbors_ =
        list_.build(Exec(), atoms.count, atoms.ghosts, atoms.position_view(), p_->most_neighbors());
  }

  /// Each adds to the atoms' forces, and to `sums` unless that is null. The first reads no ghost.
  void add_interior(const Atoms& atoms, int /*part*/, PairSums* sums) const {
    add(atoms, false, sums);
  }
  void add_boundary(const Atoms& atoms, PairSums* sums) const { add(atoms, true, sums); }
  /// Completes the forces of the own atoms.
  void finish(const Atoms& /*atoms*/) const {}

  /// For the atoms that have ghosts as neighbours, or for the others.
  struct Kernel {
    template <class Visit>
    KOKKOS_FORCEINLINE_FUNCTION void add_forces(std::int64_t i, const Visit& visit) const {
      if (neighbors.has_ghosts[i] != with_ghosts) return;
      const Real3 x = atoms.position(i);
      Vector3<std::int64_t> total{};
      bool overlap = neighbors.count(i) == most_neighbors;
      for (int k = 0; k < neighbors.count(i); ++k) {
        const Real3 other = atoms.position(neighbors(i, k));
        const Real3 apart = per_axis([&](int d) { return x[d] - other[d]; });
        const double r2 = length_squared(apart);
        const bool too_close = r2 < closest_approach * closest_approach;
        overlap |= too_close;
        if (too_close || r2 >= cutoff_squared) continue;
        const Pair<double> pair(r2, cutoff_squared);
        const auto force = pair.force(apart);
        for_each_axis([&](int d) { total[d] += force[d]; });
        visit(pair, apart);
      }
      for_each_axis([&](int d) { atoms.force(d, i) = total[d]; });
      if (overlap) atoms.report_overlap(i);
    }

    KOKKOS_FORCEINLINE_FUNCTION void operator()(std::int64_t i) const {
      add_forces(i, [](const Pair<double>& /*pair*/, const Real3& /*apart*/) {});
    }

    /// Each pair is met from both ends, and is counted from the upper one.
    KOKKOS_FORCEINLINE_FUNCTION void operator()(std::int64_t i, PairSums& sums) const {
      add_forces(i, [&](const Pair<double>& pair, const Real3& apart) {
        const double across = apart[1] != 0 ? apart[1] : apart[2];
        if ((apart[0] != 0 ? apart[0] : across) < 0) return;
        const auto moments = pair.moments();
        for_each_axis([&](int k) { sums.moments[k] += Tally::of(moments[k]); });
      });
    }

    Atoms atoms;
    Neighbors neighbors;
    double cutoff_squared;
    int most_neighbors;
    bool with_ghosts;
  };

  /// It is public since nvcc allows no kernel in a private function.
  void add(const Atoms& atoms, bool with_ghosts, PairSums* sums) const {
    const Kernel kernel{atoms, neighbors_, p_->cutoff * p_->cutoff, p_->most_neighbors(),
                        with_ghosts};
    if (sums == nullptr) {
      for_each("md: forces", atoms.count, KOKKOS_LAMBDA(std::int64_t i) { kernel(i); });
    } else if (atoms.count > 0) {
      PairSums found;
      Kokkos::parallel_reduce(
          Label("md: forces and energy").str(), Range(0, atoms.count),
          KOKKOS_LAMBDA(std::int64_t i, PairSums& partial) { kernel(i, partial); }, found);
      *sums += found;
    }
  }

 private:
  const Parameters* p_;
  NeighborList list_;
  Neighbors neighbors_{};
};

}  // namespace godwit::md
