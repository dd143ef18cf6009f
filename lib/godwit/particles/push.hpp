// The one sweep over all particles in a step: it moves them, applies the boundary and lists the
// leavers. All that follows works on the leavers alone.
#pragma once

#include <cstdint>

#include "godwit/particles/particles.hpp"

namespace godwit {

/// What a push returns and a migration takes: the particles that are now outside the block.
struct Leavers {
  IntegerList indices;
  const Particles* species;
  std::uint64_t version;  // of that store
};

/// The push of one particle. `mover(columns, i, position)` returns the new position, and may change
/// that particle's attributes.
template <class Mover>
struct Push {
  /// Moves a particle, and returns whether it has left the block. A mover that deposits may be
  /// given its team's tile.
  template <class... Tile>
  KOKKOS_FORCEINLINE_FUNCTION bool move(std::int64_t i, const Tile&... tile) const {
    Real3 x = mover(particles, i, particles.position(i), tile...);
    const bool left = leaves_block(domain, block, x, [&](int axis) {
      if (reflecting_column >= 0) particles(reflecting_column + axis, i) *= -1;
    });
    particles.set_vector(position_column, i, x);
    return left;
  }

  Mover mover;
  Columns particles;
  Domain domain;
  BlockBounds block;
  int reflecting_column;
  LeaverList::Writer leavers;
};

/// The mover that only finds the leavers.
struct StayPut {
  KOKKOS_FORCEINLINE_FUNCTION Real3 operator()(const Columns& /*particles*/, std::int64_t /*i*/,
                                               const Real3& x) const {
    return x;
  }
};

}  // namespace godwit
