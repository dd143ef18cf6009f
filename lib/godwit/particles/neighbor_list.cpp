#include "godwit/particles/neighbor_list.hpp"

#include <cmath>
#include <stdexcept>

#include "godwit/device/loops.hpp"

namespace godwit {
namespace {

struct NeighborSearch {
  /// Calls `visit(k, j)` for each neighbour j of a particle, and returns how many there are.
  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION int operator()(std::int64_t i, const Visit& visit) const {
    const Real3 x = positions[i];
    const auto window =
        per_axis([&](int d) { return BinWindow(bins.axes[d], x[d] - distance, x[d] + distance); });
    int found = 0;
    const auto search = [&](int first, int last) {
      for (int place = first; place < last && found < longest; ++place) {
        const int j = bins.particles[place];
        const Real3 apart = plus(x, -1, positions[j]);
        if (j != i && dot(apart, apart) <= distance * distance) visit(found++, j);
      }
    };
    for (int a = 0; a < window[0].count; ++a) {
      for (int b = 0; b < window[1].count; ++b) {
        bins.for_each_stretch(bins.column(window[0].bin(a), window[1].bin(b)), window[2], search);
      }
    }
    return found;
  }

  PositionList positions;
  Bins bins;
  double distance;
  int longest;
};

}  // namespace

NeighborList::NeighborList(const BlockBounds& block, double distance)
    : distance_(distance),
      cells_({plus(block.lower, -distance, {1, 1, 1}), plus(block.upper, distance, {1, 1, 1})},
             {distance / 2, distance / 2, distance / 2}, 2 * distance) {
  if (!(distance > 0) || !std::isfinite(distance)) {
    throw std::invalid_argument("a neighbour list's distance must be positive and finite");
  }
}

Neighbors NeighborList::build(const Exec& exec, std::int64_t count, std::int64_t ghosts,
                              const PositionList& positions, int longest) {
  constexpr int interleaved = Neighbors::interleaved;
  const NeighborSearch search{positions, cells_.sort(exec, count + ghosts, positions), distance_,
                              longest};
  const std::int64_t groups = (count + interleaved - 1) / interleaved;
  counts_.reserve(count);
  has_ghosts_.reserve(count);
  starts_.reserve(groups);
  Neighbors lists{counts_.span().data(), has_ghosts_.span().data(), starts_.span().data(), nullptr};
  if (count == 0) return lists;

  for_each(
      exec, "neighbours: count", count, KOKKOS_LAMBDA(std::int64_t i) {
        bool has_ghosts = false;
        lists.counts[i] = search(i, [&](int /*k*/, int j) { has_ghosts |= j >= count; });
        lists.has_ghosts[i] = has_ghosts;
      });
  std::int64_t* const length = length_.span().data();
  Kokkos::parallel_scan(
      Label("neighbours: scan").str(), Range(exec, 0, groups),
      KOKKOS_LAMBDA(std::int64_t group, std::int64_t& before, bool last_pass) {
        std::int64_t most = 0;
        for (std::int64_t i = group * interleaved; i < (group + 1) * interleaved && i < count;
             ++i) {
          if (lists.counts[i] > most) most = lists.counts[i];
        }
        if (last_pass) lists.starts[group] = before;
        before += most * interleaved;
        if (last_pass && group == groups - 1) *length = before;
      });
  fence(exec);
  entries_.reserve(*length);
  lists.entries = entries_.span().data();
  for_each(
      exec, "neighbours: list", count,
      KOKKOS_LAMBDA(std::int64_t i) { search(i, [&](int k, int j) { lists(i, k) = j; }); });
  return lists;
}

}  // namespace godwit
