#include "godwit/grid/deposit_tile.hpp"

#include <algorithm>

#include "godwit/grid/tiles.hpp"

namespace godwit {

TilePlan::TilePlan(const Domain& domain, const Box& block, const Box& stored, int components)
    : domain_(domain),
      block_(block),
      stored_(stored),
      sides_(tile_sides(block)),
      axis_(tile_axis(block)) {
  int layers = most_words / components;
  for (int d = 0; d < 3; ++d) {
    if (d == axis_) continue;
    extents_[d] = std::min(stored.extent(d), sides_[d] + 2 * margin + 1);
    layers /= extents_[d];
  }
  extents_[axis_] = std::min(stored.extent(axis_), layers);
}

int TilePlan::stretch(std::int64_t particles) const {
  double cells = std::max(1, extents_[axis_] - 2 * margin);
  for (int d = 0; d < 3; ++d) cells *= d == axis_ ? 1 : sides_[d];
  const double per_cell = static_cast<double>(particles) / static_cast<double>(block_.volume());
  return static_cast<int>(std::clamp<double>(cells * per_cell / 256, 1, longest_stretch / 256.0)) *
         256;
}

}  // namespace godwit
