#include "godwit/io/mesh_shares.hpp"

#include <array>
#include <map>

#include "godwit/io/requests.hpp"

namespace godwit {
namespace {

/// How many of a block's cells come before the grid's cell `index`, which may be one past the last.
std::int64_t cells_before(const Box& grid, const Box& block, std::int64_t index) {
  const Int3 cell = grid.cell(index);
  std::int64_t count = 0;
  std::int64_t layer = block.volume();
  for (const int d : {2, 1, 0}) {
    layer /= block.extent(d);
    count += layer * std::clamp(cell[d] - block.lower[d], 0, block.extent(d));
    if (cell[d] < block.lower[d] || cell[d] >= block.upper[d]) break;
  }
  return count;
}

/// The longest box that starts at the grid's cell `index` and has only cells of [index, end): a
/// part of a row, whole rows of one plane, or whole planes.
Box longest_box(const Box& grid, std::int64_t index, std::int64_t end) {
  const Int3 cell = grid.cell(index);
  Box box{cell, {cell[0] + 1, cell[1] + 1, cell[2] + 1}};
  for (int d = 0; d < 3; ++d) {
    box.upper[d] = static_cast<int>(
        std::min<std::int64_t>(grid.upper[d], cell[d] + (end - index) / box.volume()));
    if (box.extent(d) < grid.extent(d)) break;
  }
  return box;
}

}  // namespace

int requests_for(std::int64_t values) {
  return static_cast<int>(1 + (values - 1) / request_length({values, 1}));
}

MeshShare::MeshShare(const Decomposition& blocks, int rank, int part, int parts)
    : grid(blocks.grid()) {
  const Partition shares{grid.volume(), blocks.ranks()};
  const auto range_of = [&](int owner) {
    const Partition cut{shares.size(owner), parts};
    return std::array{shares.begin(owner) + cut.begin(part),
                      shares.begin(owner) + cut.begin(part + 1)};
  };
  const auto overlap = [&](int other, const Box& block, int owner) {
    const auto range = range_of(owner);
    const std::int64_t before = cells_before(grid, block, range[0]);
    return Overlap{other, block, before, cells_before(grid, block, range[1]) - before};
  };
  first = range_of(rank)[0];
  count = range_of(rank)[1] - first;

  std::map<int, Box> holders;
  for (std::int64_t index = first; index < first + count;) {
    const Box box = longest_box(grid, index, first + count);
    blocks.for_each_overlap(box,
                            [&](int other, const Box&) { holders[other] = blocks.block(other); });
    index += box.volume();
  }
  for (const auto& [other, block] : holders) in_share.push_back(overlap(other, block, rank));

  const Box block = blocks.block(rank);
  for (std::int64_t k = 0; k < block.volume();) {
    const int owner = shares.owner(grid.index(block.cell(k)));
    if (const Overlap common = overlap(owner, block, owner); common.count > 0) {
      in_block.push_back(common);
    }
    k = cells_before(grid, block, shares.begin(owner + 1));
  }
}

}  // namespace godwit
