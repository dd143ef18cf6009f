#pragma once

#include <cstdint>

#include "godwit/domain/decomposition.hpp"
#include "godwit/particles/leaver_list.hpp"

namespace godwit {

/// A View of doubles with the indices (particle, axis).
template <class View>
concept VectorView = Kokkos::is_view<View>::value && static_cast<int>(View::rank) == 2 &&
                     std::is_same_v<typename View::non_const_value_type, double>;

/// Tells a `Distributor` which particles leave this rank's block and for which ranks, from their
/// positions. It does not communicate. Lists that it returns are on the device, and are valid until
/// the same function is called again, or a migration has used them.
class Router {
 public:
  /// Throws `std::invalid_argument` unless the blocks are those of this communicator and domain.
  Router(MPI_Comm comm, const Domain& domain, const Decomposition& blocks);

  /// Applies the boundary to the first `count` positions, and lists the particles that are then
  /// outside the block. It waits for its kernel. A domain with a reflecting wall needs
  /// `velocities`.
  template <VectorView Positions>
    requires MutableView<Positions>
  IntegerList leavers(const Exec& exec, std::int64_t count, const Positions& positions) {
    return find_leavers(exec, count, StridedArray(positions), nullptr);
  }

  template <VectorView Positions, VectorView Velocities>
    requires MutableView<Positions> && MutableView<Velocities>
  IntegerList leavers(const Exec& exec, std::int64_t count, const Positions& positions,
                      const Velocities& velocities) {
    const StridedArray reflected(velocities);
    return find_leavers(exec, count, StridedArray(positions), &reflected);
  }

  /// The rank that owns each leaver's position, or `no_rank` beyond an absorbing wall. A position
  /// that is not finite, or is beyond another boundary, gets a destination that a distributor
  /// refuses.
  template <VectorView Positions>
  IntegerList destinations(const Exec& exec, const IntegerList& leavers,
                           const Positions& positions) {
    return find_destinations(exec, leavers, StridedArray(positions));
  }

  /// From now on, a destination is only the next rank on the way to the owner, as comm/hops.hpp has
  /// it. Particles then need up to `hop_count` migrations, and a rank has few partners.
  void go_in_hops() { in_hops_ = true; }

  /// The positions that this rank owns.
  const BlockBounds& bounds() const { return bounds_; }

  /// A `Cut` in terms of positions: those below `position` belong to the leaves below `leaf`.
  struct Plane {
    double position;
    int axis;
    int leaf;
  };

 private:
  IntegerList find_leavers(const Exec& exec, std::int64_t count, const StridedArray& positions,
                           const StridedArray* velocities);
  IntegerList find_destinations(const Exec& exec, const IntegerList& leavers,
                                const StridedArray& positions);

  Domain domain_;
  BlockBounds bounds_;
  Buffer<Plane> planes_;
  Buffer<int> leaf_owners_;
  LeaverList leavers_;
  Buffer<int> destinations_{"destinations"};
  std::uint64_t generation_ = 0;  // of the destinations
  int rank_ = 0;
  int ranks_;
  bool in_hops_ = false;
};

}  // namespace godwit
