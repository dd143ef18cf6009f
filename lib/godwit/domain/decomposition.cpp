#include "godwit/domain/decomposition.hpp"

#include <algorithm>
#include <cstdint>
#include <stdexcept>

#include "godwit/comm/partition.hpp"

namespace godwit {
namespace {

std::int64_t rounded_quotient(std::int64_t a, std::int64_t b) { return (2 * a + b) / (2 * b); }

// Among equals the slowest-running axis wins, because its faces are contiguous in memory.
int longest_axis(const Box& box) {
  int longest = 2;
  for (const int axis : {1, 0}) {
    if (box.extent(axis) > box.extent(longest)) longest = axis;
  }
  return longest;
}

/// Appends the cuts between the blocks at `places` in a grid of ranks, the first of which is that
/// of `first_rank`. Cutting x before y and y before z keeps the ranks of each side consecutive.
void cut_rank_grid(const Int3& cells, const Int3& ranks, const Box& places, int first_rank,
                   std::vector<Cut>& cuts) {
  if (places.volume() == 1) return;
  int axis = 0;
  while (places.extent(axis) == 1) ++axis;
  const int middle = places.lower[axis] + places.extent(axis) / 2;
  Box below = places;
  Box above = places;
  below.upper[axis] = above.lower[axis] = middle;
  const int first_above = first_rank + static_cast<int>(below.volume());
  const auto cell = static_cast<int>(Partition{cells[axis], ranks[axis]}.begin(middle));
  cuts.push_back({axis, cell, first_above});
  cut_rank_grid(cells, ranks, below, first_rank, cuts);
  cut_rank_grid(cells, ranks, above, first_above, cuts);
}

}  // namespace

// Not MPI_Dims_create, whose answer differs between libraries.
Int3 even_factors(int count, const Int3& cells) {
  std::vector<int> primes;
  for (int p = 2; count > 1; p = p <= count / p ? p + 1 : count) {
    for (; count % p == 0; count /= p) primes.push_back(p);
  }
  std::vector<int> factors(std::max<std::int64_t>(1, 3 - std::count(cells.begin(), cells.end(), 1)),
                           1);
  for (; !primes.empty(); primes.pop_back()) {
    factors.front() *= primes.back();
    std::sort(factors.begin(), factors.end());
  }
  Int3 result{1, 1, 1};
  for (int d = 2; !factors.empty(); --d) {
    if (cells[d] == 1 && d > 0) continue;
    result[d] = factors.back();
    factors.pop_back();
  }
  return result;
}

Decomposition::Decomposition(const Box& grid, int ranks) : grid_(grid) {
  if (ranks < 1 || ranks > grid.volume()) throw std::invalid_argument("each rank needs a cell");
  if (grid.lower != Int3{}) throw std::invalid_argument("a grid must start at cell (0, 0, 0)");
  cuts_.reserve(ranks - 1);
  bisect({grid, 0, ranks, 0});
}

Decomposition Decomposition::from_rank_grid(const Int3& cells, const Int3& ranks) {
  for (int d = 0; d < 3; ++d) {
    if (ranks[d] < 1 || ranks[d] > cells[d]) throw std::invalid_argument("each rank needs a cell");
  }
  std::vector<Cut> cuts;
  cut_rank_grid(cells, ranks, {{}, ranks}, 0, cuts);
  return {Box{{}, cells}, std::move(cuts)};
}

void Decomposition::bisect(const Subtree& tree) {
  if (tree.is_block()) return;
  const std::int64_t ranks = tree.last - tree.first;
  const int axis = longest_axis(tree.box);
  const std::int64_t layers = tree.box.extent(axis);
  const std::int64_t layer_cells = tree.box.volume() / layers;

  // Cut for half of the ranks, then share the ranks as the cut, in whole layers, shares the cells.
  const std::int64_t layers_below =
      std::clamp<std::int64_t>(rounded_quotient(layers * (ranks / 2), ranks), 1, layers - 1);
  const std::int64_t ranks_below =
      std::clamp(rounded_quotient(ranks * layers_below, layers),
                 std::max<std::int64_t>(1, ranks - (layers - layers_below) * layer_cells),
                 std::min(ranks - 1, layers_below * layer_cells));

  const Cut cut{axis, tree.box.lower[axis] + static_cast<int>(layers_below),
                tree.first + static_cast<int>(ranks_below)};
  cuts_.push_back(cut);
  bisect(tree.side(cut, true));
  bisect(tree.side(cut, false));
}

Box Decomposition::block(int rank) const {
  if (rank < 0 || rank >= ranks()) throw std::out_of_range("there is no block of that rank");
  if (!given_blocks_.empty()) return given_blocks_[rank];
  Subtree tree{grid_, 0, ranks(), 0};
  while (!tree.is_block()) tree = tree.side(cuts_[tree.node], rank < cuts_[tree.node].leaf);
  return tree.box;
}

void Decomposition::for_each_overlap(const Box& box, const Visitor& visit) const {
  descend({grid_.intersection(box), 0, static_cast<int>(cuts_.size()) + 1, 0}, visit);
}

void Decomposition::require_ranks_of(MPI_Comm comm) const {
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);
  if (size != ranks() || (own_rank_ >= 0 && rank != own_rank_)) {
    throw std::invalid_argument("the decomposition was made for another communicator's ranks");
  }
}

void Decomposition::descend(const Subtree& tree, const Visitor& visit) const {
  if (tree.box.empty()) return;
  if (tree.is_block()) {
    visit(leaf_owners_.empty() ? tree.first : leaf_owners_[tree.first], tree.box);
  } else {
    descend(tree.side(cuts_[tree.node], true), visit);
    descend(tree.side(cuts_[tree.node], false), visit);
  }
}

}  // namespace godwit
