// Builds the md model's lists of clusters.
#include "godwit/device/backend.hpp"

#ifndef GODWIT_GPU_SHAPES
#include <numeric>

#include "godwit/models/cpu/marks.hpp"
#include "godwit/models/cpu/md.hpp"

namespace godwit::cpu {
namespace {

using md::Atoms;
using Lists = ClusterForces::Lists;

/// The vectors from a cluster's atoms to a point.
GODWIT_INLINE Simd3 apart_from(const Atoms& atoms, const Simd3& x, std::int64_t cluster) {
  return per_axis([&](int d) { return x[d] - Simd::load_unaligned(&atoms.x(d, cluster)); });
}

GODWIT_INLINE Simd3 broadcast_position(const Atoms& atoms, std::int64_t i) {
  return per_axis([&](int d) { return Simd(atoms.x(d, i)); });
}

/// Lists, in ascending order, the clusters from `lowest` on that may be within reach of a region.
void find_candidates(const Bins& bins, const Region& region, double reach, int lowest,
                     std::vector<int>& candidates) {
  const auto window = [&](int d, double margin) {
    return BinWindow(bins.axes[d], region.lower[d] - margin, region.upper[d] + margin);
  };
  const auto gap_squared = [&](int d, int cell) {
    const double from = bins.axes[d].lower + cell * bins.axes[d].cell_size;
    const double gap =
        std::max({0.0, from - region.upper[d], region.lower[d] - (from + bins.axes[d].cell_size)});
    return gap * gap;
  };
  const auto take = [&](int first, int last) {
    if (first == last) return;
    for (lowest = std::max(lowest, first / width * width); lowest < last; lowest += width) {
      candidates.push_back(lowest);
    }
  };
  candidates.clear();
  const BinWindow x = window(0, reach);
  const BinWindow y = window(1, reach);
  for (int a = 0; a < x.count; ++a) {
    if (bins.starts[bins.column(x.bin(a) + 1, 0)] <= lowest) continue;
    for (int b = 0; b < y.count; ++b) {
      const double left = reach * reach - gap_squared(0, x.cell(a)) - gap_squared(1, y.cell(b));
      if (left < 0) continue;
      bins.for_each_stretch(bins.column(x.bin(a), y.bin(b)), window(2, std::sqrt(left)), take);
    }
  }
}

/// Builds the lists of the atoms [first, last), which are all own atoms or all ghosts.
GODWIT_FLATTEN void list_clusters(const md::Parameters& p, double side, const Atoms atoms,
                                  const Bins& bins, std::int64_t first, std::int64_t last,
                                  std::vector<int>& candidates, Lists& lists) {
  const bool own = first < atoms.first_ghost;
  const Simd reach_squared(p.reach() * p.reach());
  const int most = p.most_neighbors();
  lists.first_atom = first;
  lists.starts.assign(1, 0);
  std::int64_t used = 0;
  std::int64_t longest = 0;
  std::vector<int>& marks = lists.marks;
  for (std::int64_t i = first; i < last;) {
    const std::int64_t cluster_end = std::min(last, (i / width + 1) * width);
    Region group = Region::at(atoms.position(i));
    std::int64_t end = i + 1;
    for (; end < cluster_end; ++end) {
      const Region grown = group.with(atoms.position(end));
      const Real3 extent = plus(grown.upper, -1, grown.lower);
      if (!all(extent[0] <= side, extent[1] <= side, extent[2] <= side)) break;
      group = grown;
    }
    find_candidates(bins, group, p.reach(), own ? static_cast<int>(i / width + 1) * width : 0,
                    candidates);
    if (const std::int64_t room = used + width * std::ssize(candidates);
        room > std::ssize(lists.entries)) {
      lists.entries.resize(room + room / 4);
    }

    // Each atom of the cluster has a row of marks, which are set for the candidates that it lists.
    const std::int64_t home = i / width * width;
    const std::size_t row = candidates.size();
    if (marks.size() < width * row) marks.resize(2 * width * row);
    int* const mark = marks.data();
    const int* const candidate = candidates.data();
    for (std::int64_t a = i - home; a < end - home; a += 2) {
      const Simd3 x = broadcast_position(atoms, home + a);
      const std::int64_t b = std::min(a + 1, end - home - 1);
      const Simd3 y = broadcast_position(atoms, home + b);
      for (std::size_t c = 0; c < row; ++c) {
        const Simd xr2 = md::length_squared(apart_from(atoms, x, candidate[c]));
        const Simd yr2 = md::length_squared(apart_from(atoms, y, candidate[c]));
        mark[a * row + c] = lanes_set(xr2 < reach_squared);
        mark[b * row + c] = lanes_set(yr2 < reach_squared);
      }
    }
    int* const entries = lists.entries.data();
    for (; i < end; ++i) {
      const auto lane = static_cast<int>(i - home);
      const std::int64_t start = used;
      used += keep_marked(candidate, mark + lane * row, row, lane, entries + used);
      if (used - start < most) continue;
      // Atoms in a heap would take time and memory as the square of their number.
      atoms.report_overlap(own ? i : entries[start] - lane);
      lists.starts.resize(1);
      return;
    }
    if (i < cluster_end) continue;
    longest = std::max(longest, used - lists.starts.back());
    lists.starts.push_back(used);
  }
  if (longest + Lists::lookahead >= std::ssize(lists.r2)) {
    const std::size_t room = 2 * longest + Lists::lookahead + 1;
    lists.r2.resize(room, Simd(1.0));
    for (std::vector<int>* each : {&lists.numbers, &lists.marks, &lists.near, &lists.places}) {
      each->resize(std::max(room, each->size()));
    }
    std::iota(lists.numbers.begin(), lists.numbers.end(), 0);
  }
}

}  // namespace

void ClusterForces::build(const Atoms& atoms, const Bins& own_atoms) {
  const auto threads = static_cast<int>(threads_.size());
  for (int t = 1; t < threads; ++t) threads_[t].forces.reserve(3 * atoms.stride);
  for_each("md: list clusters", threads, [&](std::int64_t t) {
    Thread& thread = threads_[t];
    const auto list = [&](std::int64_t first, std::int64_t count, Lists& lists) {
      const std::int64_t clusters = (count + width - 1) / width;
      const auto share_start = [&](std::int64_t k) {
        return first + clusters * k / threads * width;
      };
      list_clusters(*p_, group_side_, atoms, own_atoms, share_start(t),
                    std::min(share_start(t + 1), first + count), thread.candidates, lists);
    };
    list(0, atoms.count, thread.own);
    list(atoms.first_ghost, atoms.ghosts, thread.ghosts);
    if (t > 0) std::fill_n(thread.forces.span().begin(), 3 * atoms.stride, 0);
  });
}

}  // namespace godwit::cpu
#endif
