// Two-phase I/O for writing: each rank writes one stretch of a mesh's dataset, its share, and gets
// the cells from the ranks whose blocks hold them. It copies whole rows and sends them directly, so
// that they can travel while steps go on.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "godwit/domain/decomposition.hpp"

namespace godwit {

/// How many requests a rank makes for so many consecutive values of a dataset; at least one.
int requests_for(std::int64_t values);

/// A rank's share of a grid's cells, or one of several equal parts of it, and who holds them.
struct MeshShare {
  /// The cells that a block and a share have in common. They are consecutive in the block's order.
  struct Overlap {
    int rank;  // the other one; it may be this rank
    Box block;
    std::int64_t first;  // as `block.index` counts
    std::int64_t count;
  };

  /// It does not communicate.
  MeshShare(const Decomposition& blocks, int rank, int part, int parts);

  /// Calls `visit(index in the overlap, index in the grid less first, length)` for each of an
  /// overlap's rows.
  template <class Visit>
  void for_each_row(const Overlap& overlap, const Visit& visit) const {
    for (std::int64_t k = 0; k < overlap.count;) {
      const Int3 cell = overlap.block.cell(overlap.first + k);
      const auto length =
          std::min<std::int64_t>(overlap.count - k, overlap.block.upper[0] - cell[0]);
      visit(k, grid.index(cell) - first, length);
      k += length;
    }
  }

  Box grid;
  std::int64_t first;  // as `grid.index` counts
  std::int64_t count;
  std::vector<Overlap> in_share;  // of this rank's share with each rank's block
  std::vector<Overlap> in_block;  // of this rank's block with each rank's share
};

}  // namespace godwit
