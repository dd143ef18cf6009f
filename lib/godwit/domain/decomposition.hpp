#pragma once

#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "godwit/domain/box.hpp"

namespace godwit {

/// One bisection of a box and its ranks. Cells below `cell` go to the ranks below `rank`.
struct Cut {
  int axis;
  int cell;
  int rank;

  bool operator==(const Cut&) const = default;
};

/// A box, the ranks [first, last) that share it, and the index of the cut between them.
struct Subtree {
  constexpr bool is_block() const { return last - first == 1; }

  /// Cuts are stored in preorder: a cut, the cuts of its lower side, then those of its upper side.
  constexpr Subtree side(const Cut& cut, bool below) const {
    Subtree result{box, below ? first : cut.rank, below ? cut.rank : last,
                   node + (below ? 1 : cut.rank - first)};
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

struct Owner {
  int rank;
  Box block;
};

/// The owner of a cell of the grid, in O(log P), on the host or in a kernel.
constexpr Owner find_owner(std::span<const Cut> cuts, const Box& grid, const Int3& cell) {
  Subtree tree{grid, 0, static_cast<int>(cuts.size()) + 1, 0};
  while (!tree.is_block()) {
    const Cut cut = cuts[tree.node];
    const Subtree lower = tree.side(cut, true);
    tree = lower.box.contains(cell) ? lower : tree.side(cut, false);
  }
  return {tree.first, tree.box};
}

/// The grid cut into one block per rank by recursive bisection. Every rank holds the same tree,
/// which takes 12 bytes a rank.
class Decomposition {
 public:
  /// Blocks of about equal volume, for any number of ranks up to the number of cells.
  Decomposition(const Box& grid, int ranks);

  Decomposition(const Box& grid, std::vector<Cut> cuts) : grid_(grid), cuts_(std::move(cuts)) {}

  bool operator==(const Decomposition&) const = default;

  int ranks() const { return static_cast<int>(cuts_.size()) + 1; }
  std::span<const Cut> cuts() const { return cuts_; }
  Box block(int rank) const;

  using Visitor = std::function<void(int rank, const Box& overlap)>;
  /// Visits the blocks that overlap a box, in the order of their ranks, and no others.
  void for_each_overlap(const Box& box, const Visitor& visit) const;

 private:
  void bisect(const Subtree& tree);
  void descend(const Subtree& tree, const Visitor& visit) const;

  Box grid_;
  std::vector<Cut> cuts_;
};

}  // namespace godwit
