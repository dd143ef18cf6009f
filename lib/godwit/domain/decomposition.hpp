#pragma once

#include <functional>
#include <span>
#include <vector>

#include "godwit/domain/box.hpp"

namespace godwit {

/// One bisection of a box and its ranks. Cells below `cell` go to the ranks below `rank`.
struct Cut {
  int axis;
  int cell;
  int rank;
};

/// The owner of a cell, in O(log P), on the host or in a kernel. `cuts` is a tree in preorder:
/// a cut, the cuts of its lower side, then those of its upper side.
constexpr int find_owner(std::span<const Cut> cuts, const Int3& cell) {
  int first = 0;
  int last = static_cast<int>(cuts.size()) + 1;
  for (int node = 0; last - first > 1;) {
    const Cut cut = cuts[node];
    // Selected, not indexed: a run-time index would put `cell` in a GPU's slow local memory.
    const int across = cut.axis == 0 ? cell[0] : cell[1];
    const bool below = (cut.axis == 2 ? cell[2] : across) < cut.cell;
    node += below ? 1 : cut.rank - first;
    first = below ? first : cut.rank;
    last = below ? cut.rank : last;
  }
  return first;
}

/// The grid cut into one block per rank by recursive bisection. Every rank holds the same tree,
/// which takes 12 bytes a rank.
class Decomposition {
 public:
  /// Blocks of about equal volume, for any number of ranks up to the number of cells.
  Decomposition(const Box& grid, int ranks);

  int ranks() const { return static_cast<int>(cuts_.size()) + 1; }
  std::span<const Cut> cuts() const { return cuts_; }
  Box block(int rank) const;

  using Visitor = std::function<void(int rank, const Box& overlap)>;
  /// Visits the blocks that overlap a box, in the order of their ranks, and no others.
  void for_each_overlap(const Box& box, const Visitor& visit) const;

 private:
  /// A box, the ranks [first, last) that share it, and the index of the cut between them.
  struct Subtree {
    Box box;
    int first;
    int last;
    int node;

    bool is_block() const { return last - first == 1; }
    Subtree side(const Cut& cut, bool below) const;
  };

  void bisect(const Subtree& tree);
  void descend(const Subtree& tree, const Visitor& visit) const;

  Box grid_;
  std::vector<Cut> cuts_;
};

}  // namespace godwit
