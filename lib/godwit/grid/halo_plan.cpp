#include "godwit/grid/halo_plan.hpp"

#include <map>
#include <span>

namespace godwit {
namespace {

/// Along one axis, stored cells [begin, end) that stand for the cells `shift` further on.
struct Stretch {
  int begin;
  int end;
  int shift;
  bool own;
};

/// A box of ghosts, and the cells of one block that they stand for.
struct Patch {
  Box ghost;
  Box source;
};

std::vector<Stretch> stretches(const Axis& axis, int lower, int upper, int width) {
  std::vector<Stretch> result;
  const auto add_ghosts = [&](int begin, int end) {
    for (int cell = begin; cell < end; ++cell) {
      const int shift = axis.source_cell(cell) - cell;
      if (cell == begin || shift != result.back().shift) {
        result.push_back({cell, cell, shift, false});
      }
      ++result.back().end;
    }
  };
  add_ghosts(lower - width, lower);
  result.push_back({lower, upper, 0, true});
  add_ghosts(upper, upper + width);
  return result;
}

Box shifted(Box box, const Int3& shift) {
  for (int d = 0; d < 3; ++d) {
    box.lower[d] += shift[d];
    box.upper[d] += shift[d];
  }
  return box;
}

std::map<int, std::vector<Patch>> patches_by_owner(const Domain& domain,
                                                   const Decomposition& blocks, const Box& block,
                                                   const Int3& width) {
  const auto along = [&](int d) {
    return stretches(domain[d], block.lower[d], block.upper[d], width[d]);
  };
  std::map<int, std::vector<Patch>> patches;
  for (const Stretch& z : along(2)) {
    for (const Stretch& y : along(1)) {
      for (const Stretch& x : along(0)) {
        if (x.own && y.own && z.own) continue;
        const Box ghost{{x.begin, y.begin, z.begin}, {x.end, y.end, z.end}};
        blocks.for_each_overlap(
            shifted(ghost, {x.shift, y.shift, z.shift}), [&](int owner, const Box& source) {
              patches[owner].push_back({shifted(source, {-x.shift, -y.shift, -z.shift}), source});
            });
      }
    }
  }
  return patches;
}

/// The index in `stored` of the first cell of a box's row.
std::int64_t row_start(const Box& stored, const Box& box, std::int64_t row) {
  return stored.index(box.cell(row * box.extent(0)));
}

std::int64_t row_count(const Box& box) { return box.volume() / box.extent(0); }

void add_peer(HaloPlan::Side& side, int rank, const Box& stored, std::span<const Box> boxes) {
  const std::int64_t first = side.cells;
  for (const Box& box : boxes) {
    for (std::int64_t row = 0; row < row_count(box); ++row) {
      side.rows.push_back({row_start(stored, box, row), side.cells, box.extent(0)});
      side.cells += box.extent(0);
    }
  }
  side.peers.push_back({rank, first, side.cells - first});
}

}  // namespace

HaloPlan::HaloPlan(const Domain& domain, const Decomposition& blocks, int rank,
                   const Int3& ghost_width, SparseExchange& exchange)
    : stored(blocks.block(rank).grown(ghost_width)) {
  auto patches = patches_by_owner(domain, blocks, blocks.block(rank), ghost_width);

  for (const auto& [ghost, source] : patches[rank]) {
    for (std::int64_t row = 0; row < row_count(ghost); ++row) {
      local.push_back(
          {row_start(stored, ghost, row), row_start(stored, source, row), ghost.extent(0)});
    }
  }
  patches.erase(rank);

  constexpr auto box_bytes = std::int64_t{sizeof(Box)};
  std::vector<Box> wanted;
  std::vector<Message> requests;
  for (const auto& [owner, list] : patches) {
    requests.push_back({owner, std::ssize(wanted) * box_bytes, std::ssize(list) * box_bytes});
    std::vector<Box> targets;
    for (const Patch& patch : list) {
      wanted.push_back(patch.source);
      targets.push_back(patch.ghost);
    }
    add_peer(ghosts, owner, stored, targets);
  }

  HostInbox<Box> inbox;
  for (const Message& asked :
       exchange.exchange(std::as_bytes(std::span(wanted)), requests, inbox)) {
    add_peer(shared, asked.rank, stored, inbox.contents(asked));
  }
}

}  // namespace godwit
