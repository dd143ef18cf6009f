#pragma once

#include "godwit/domain/domain.hpp"
#include "godwit/models/md/physics.hpp"
#include "godwit/particles/particles.hpp"

namespace godwit::md {

inline constexpr int velocity_column = first_attribute_column;
inline constexpr double widest_skin = 8;

/// What a step needs of the config.
struct Parameters {
  /// How far ghosts and neighbour lists reach. The margin covers the rounding in their searches.
  double reach() const { return cutoff + skin + 1e-6; }

  /// More neighbours than this fit within the reach only if some overlap.
  int most_neighbors() const {
    const double across = 2 * reach() / closest_approach + 1;
    return static_cast<int>(across * across * across);
  }

  Domain domain;  // with its ends on the grid
  PositionGrid grid{};
  double dt = 0;
  double cutoff = 0;
  double skin = 0;
};

}  // namespace godwit::md
