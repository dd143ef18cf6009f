#pragma once

#include <mpi.h>

#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "godwit/domain/box.hpp"

namespace godwit {

/// One bisection of a box. Cells below `cell` go to the tree's leaves below `leaf`. Leaf k is the
/// block of rank k, unless the ranks gave their blocks.
struct Cut {
  int axis;
  int cell;
  int leaf;

  bool operator==(const Cut&) const = default;
};

/// A box, the ranks [first, last) that share it, and the index of the cut between them.
struct Subtree {
  constexpr bool is_block() const { return last - first == 1; }

  /// Cuts are stored in preorder: a cut, the cuts of its lower side, then those of its upper side.
  constexpr Subtree side(const Cut& cut, bool below) const {
    Subtree result{box, below ? first : cut.leaf, below ? cut.leaf : last,
                   node + (below ? 1 : cut.leaf - first)};
    // Not indexed by the axis: a run-time index would put the box in a GPU's slow local memory.
    for (int d = 0; d < 3; ++d) {
      if (d == cut.axis && below) result.box.upper[d] = std::min(box.upper[d], cut.cell);
      if (d == cut.axis && !below) result.box.lower[d] = std::max(box.lower[d], cut.cell);
    }
    return result;
  }

  Box box;
  int first;
  int last;
  int node;
};

/// Three factors of `count`, as even as may be, with the largest last. An axis on which `cells` is
/// 1 gets a factor of 1, unless all are such.
Int3 even_factors(int count, const Int3& cells);

/// A grid of cells, cut into one box for each rank: its block. Every rank holds all of it, as a
/// tree of cuts, in which the owner of a cell is found in O(log P).
class Decomposition {
 public:
  /// Blocks of about equal volume by recursive bisection, for any number of ranks up to the number
  /// of cells. The grid must start at cell (0, 0, 0). It does not communicate.
  Decomposition(const Box& grid, int ranks);

  Decomposition(const Box& grid, std::vector<Cut> cuts) : grid_(grid), cuts_(std::move(cuts)) {}

  /// A grid of blocks, `ranks[d]` along each axis, which share its cells evenly. They are numbered
  /// as in a Cartesian communicator, with z running fastest. It does not communicate.
  static Decomposition from_rank_grid(const Int3& cells, const Int3& ranks);

  /// Collective. Each rank gives its own block, which may be empty. Unless the blocks fill a grid
  /// that starts at cell (0, 0, 0), without overlap, all ranks throw `InputError`.
  static Decomposition from_boxes(MPI_Comm comm, const Box& own_block);

  /// Collective. The grid's cells are shared evenly along each axis of a Cartesian communicator,
  /// whose dimensions are x, y and z in that order.
  static Decomposition from_cartesian(MPI_Comm cartesian, const Int3& cells);

  bool operator==(const Decomposition&) const = default;

  const Box& grid() const { return grid_; }
  int ranks() const {
    return static_cast<int>(given_blocks_.empty() ? cuts_.size() + 1 : given_blocks_.size());
  }
  Box block(int rank) const;
  std::span<const Cut> cuts() const { return cuts_; }
  /// The owner of each leaf of the tree; none if each leaf is the block of the rank of its number.
  std::span<const int> leaf_owners() const { return leaf_owners_; }

  using Visitor = std::function<void(int rank, const Box& overlap)>;
  /// Visits the blocks that overlap a box, and no others. Blocks from bisection come in the order
  /// of their ranks; a block that a rank gave may come in several parts.
  void for_each_overlap(const Box& box, const Visitor& visit) const;

  /// Throws `std::invalid_argument` if `comm` does not number the ranks as the decomposition does.
  void require_ranks_of(MPI_Comm comm) const;

 private:
  void bisect(const Subtree& tree);
  void separate(const Box& region, const std::vector<int>& ranks);
  void descend(const Subtree& tree, const Visitor& visit) const;

  Box grid_;
  std::vector<Cut> cuts_;
  // Only for blocks that the ranks gave. No sequence of cuts may separate those, so a block may be
  // several of the tree's leaves.
  std::vector<Box> given_blocks_;
  std::vector<int> leaf_owners_;
  int own_rank_ = -1;
};

}  // namespace godwit
