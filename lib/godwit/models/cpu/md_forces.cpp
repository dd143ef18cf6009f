// Sums the md model's forces over the lists of clusters.
#include "godwit/device/backend.hpp"

#ifndef GODWIT_GPU_SHAPES
#include <bit>

#include "godwit/models/cpu/marks.hpp"
#include "godwit/models/cpu/md.hpp"

namespace godwit::cpu {
namespace {

using md::Atoms;
using Lists = ClusterForces::Lists;
using Quanta3 = Vector3<SimdWhole>;

constexpr double overlap_squared = md::closest_approach * md::closest_approach;

constexpr int lookahead = Lists::lookahead;
constexpr auto far_in_upper_half = [] {
  std::array<double, width> values{};
  std::fill(values.begin() + width / 2, values.end(), 1e30);
  return values;
}();

GODWIT_INLINE Quanta3 no_quanta() { return {SimdWhole(0), SimdWhole(0), SimdWhole(0)}; }

/// The vector whose lane k is the sum of the lanes of `rows[k]`.
template <int Count = width>
GODWIT_INLINE SimdWhole sum_each(const SimdWhole* rows) {
  if constexpr (Count == 1) {
    return rows[0];
  } else {
    const SimdWhole a = sum_each<Count / 2>(rows);
    const SimdWhole b = sum_each<Count / 2>(rows + Count / 2);
    return shuffle<even_lane>(a, b) + shuffle<odd_lane>(a, b);
  }
}

constexpr int lane_before(int k) { return k > 0 ? k - 1 : width; }

template <int Turn>
constexpr int turned_lane(int k) {
  return (k + Turn) % width;
}

/// Names an own atom that overlaps one of the atoms or ghosts of a cluster.
[[gnu::noinline]] void report_overlap(const Atoms& atoms, std::int64_t cluster) {
  const std::int64_t end = std::min(cluster + width, atoms.first_ghost + atoms.ghosts);
  for (std::int64_t j = 0; j < atoms.count && atoms.alarms->overlap == 0; ++j) {
    for (std::int64_t i = cluster; i < end; ++i) {
      const Real3 apart = plus(atoms.position(i), -1, atoms.position(j));
      if (i != j && md::length_squared(apart) < overlap_squared) atoms.report_overlap(j);
    }
  }
}

/// The sums over the pairs that one cluster's atoms have listed.
template <bool Measure>
struct ClusterSums {
  /// Keeps the entries that have a pair within the cutoff, and returns how many. Most of the skin
  /// thus costs only a distance.
  GODWIT_INLINE std::size_t select_near(std::size_t listed) {
#pragma GCC unroll 2
    for (std::size_t k = 0; k < listed; ++k) {
      r2[k] = md::length_squared(apart_of(entries[k]));
      closest = xsimd::min(closest, r2[k]);
      marks[k] = lanes_set(r2[k] < Simd(cutoff_squared));
    }
    keep_marked(entries, marks, listed, 0, near);
    const std::size_t count = keep_marked(numbers, marks, listed, 0, places);
    std::fill_n(places + count, lookahead, 0);
    return count;
  }

  /// The vectors from an entry's cluster to the atom that lists it.
  GODWIT_INLINE Simd3 apart_of(std::size_t entry) const {
    return per_axis([&](int d) {
      return Simd(home_x[d][entry % width]) -
             Simd::load_unaligned(&atoms.x(d, entry / width * width));
    });
  }

  GODWIT_INLINE void subtract(std::int64_t cluster, const Quanta3& force) const {
    for_each_axis([&](int d) {
      std::int64_t* const sum = own_forces + d * atoms.stride + cluster;
      (SimdWhole::load_unaligned(sum) - force[d]).store_unaligned(sum);
    });
  }

  GODWIT_INLINE void measure(const md::Pair<Simd>& pair) {
    if constexpr (Measure) for_each_axis([&](int m) { moments[m] += pair.moments()[m]; });
  }

  /// Returns the forces on the cluster's atoms. It is one loop for all of them, with a running
  /// total, since the end of a short loop is mispredicted. Each division is started some entries
  /// ahead, so that the processor does not wait for it.
  GODWIT_INLINE Quanta3 add_near(std::size_t count) {
    std::array<std::array<SimdWhole, width>, 3> totals;
    md::Pair<Simd> next(r2[places[0]], cutoff_squared);
    md::Pair<Simd> after_next(r2[places[1]], cutoff_squared);
    Quanta3 total = no_quanta();
    unsigned seen = 0;
    for (std::size_t k = 0; k < count; ++k) {
      const std::size_t entry = near[k];
      const md::Pair<Simd> pair = next;
      next = after_next;
      after_next = md::Pair<Simd>(r2[places[k + lookahead]], cutoff_squared);
      const Quanta3 force = pair.force(apart_of(entry));
      for_each_axis([&](int d) { totals[d][entry % width] = total[d] += force[d]; });
      seen |= 1U << entry % width;
      subtract(entry / width * width, force);
      measure(pair);
    }
    // A lane that had no entry has the total of the one before.
    for (unsigned rest = ~seen & ((1U << width) - 1); rest != 0; rest &= rest - 1) {
      const int lane = std::countr_zero(rest);
      for_each_axis(
          [&](int d) { totals[d][lane] = lane > 0 ? totals[d][lane - 1] : SimdWhole(0); });
    }
    return per_axis([&](int d) {
      const SimdWhole sums = sum_each(totals[d].data());
      return sums - shuffle<lane_before>(sums, SimdWhole(0));
    });
  }

  /// Adds the pairs within the cluster to its forces: each atom meets the one `Turn` lanes on.
  template <int Turn = 1>
  GODWIT_INLINE void add_within(Quanta3& total) {
    const Simd3 apart = per_axis([&](int d) {
      const Simd x = Simd::load_unaligned(&atoms.x(d, home));
      return x - shuffle<turned_lane<Turn>>(x, x);
    });
    // Half a turn would give each pair twice.
    const Simd squared = 2 * Turn < width ? md::length_squared(apart)
                                          : md::length_squared(apart) +
                                                Simd::load_unaligned(far_in_upper_half.data());
    closest = xsimd::min(closest, squared);
    const md::Pair<Simd> pair(squared, cutoff_squared);
    const Quanta3 force = pair.force(apart);
    for_each_axis([&](int d) {
      total[d] += force[d] - shuffle<turned_lane<width - Turn>>(force[d], force[d]);
    });
    measure(pair);
    if constexpr (2 * Turn < width) add_within<Turn + 1>(total);
  }

  Atoms atoms;
  std::int64_t home;  // the cluster's first atom
  double cutoff_squared;
  std::int64_t* own_forces;
  const int* entries;
  const int* numbers;
  Simd* r2;
  int* marks;
  int* near;
  int* places;
  const std::array<double, width>* home_x;  // a copy of the cluster's positions, for each axis
  Simd closest = Simd(overlap_squared);
  Quanta3 moments = no_quanta();
};

/// Sums the pairs of the lists [first, last). The own atoms' forces are added to `own_forces`.
template <bool Own, bool Measure>
GODWIT_FLATTEN void add_pairs(const Atoms& given, Lists& lists, std::int64_t first,
                              std::int64_t last, double cutoff_squared, std::int64_t* own_forces,
                              md::PairSums& sums) {
  const Atoms atoms = given;  // A copy cannot be aliased, so its members stay in registers.
  for (std::int64_t k = first; k < last; ++k) {
    const std::int64_t home = lists.first_atom + k * width;
    Vector3<std::array<double, width>> home_x;
    for_each_axis([&](int d) { std::copy_n(&atoms.x(d, home), width, home_x[d].begin()); });
    ClusterSums<Measure> cluster{atoms,
                                 home,
                                 cutoff_squared,
                                 own_forces,
                                 lists.entries.data() + lists.starts[k],
                                 lists.numbers.data(),
                                 lists.r2.data(),
                                 lists.marks.data(),
                                 lists.near.data(),
                                 lists.places.data(),
                                 home_x.data()};
    const std::size_t near = cluster.select_near(lists.starts[k + 1] - lists.starts[k]);
    Quanta3 total = no_quanta();
    if constexpr (Own) cluster.add_within(total);
    const Quanta3 listed = cluster.add_near(near);
    for_each_axis([&](int d) {
      std::int64_t* const sum = (Own ? own_forces : atoms.forces) + d * atoms.stride + home;
      if constexpr (Own) total[d] += SimdWhole::load_unaligned(sum);
      (total[d] + listed[d]).store_unaligned(sum);
    });

    for (int m = 0; Measure && m < 3; ++m) {
      std::uint64_t sum = 0;
      for (const auto lane : std::bit_cast<std::array<std::uint64_t, width>>(cluster.moments[m])) {
        sum += lane;
      }
      sums.moments[m] += Tally::of(static_cast<std::int64_t>(sum));
    }
    if (any(cluster.closest < Simd(overlap_squared))) report_overlap(given, home);
  }
}

}  // namespace

template <bool Own>
void ClusterForces::add(const Atoms& atoms, int part, int parts, md::PairSums* sums) {
  const auto kernel = sums != nullptr ? add_pairs<Own, true> : add_pairs<Own, false>;
  for_each("md: forces", std::ssize(threads_), [&](std::int64_t t) {
    Thread& thread = threads_[t];
    const std::int64_t size = (Own ? thread.own : thread.ghosts).size();
    thread.sums = {};
    kernel(atoms, Own ? thread.own : thread.ghosts, size * part / parts, size * (part + 1) / parts,
           p_->cutoff * p_->cutoff, t == 0 ? atoms.forces : thread.forces.span().data(),
           thread.sums);
  });
  if (sums == nullptr) return;
  for (const Thread& thread : threads_) *sums += thread.sums;
}

void ClusterForces::add_interior(const Atoms& atoms, int part, md::PairSums* sums) {
  add<true>(atoms, part, interior_parts, sums);
}

void ClusterForces::add_boundary(const Atoms& atoms, md::PairSums* sums) {
  add<false>(atoms, 0, 1, sums);
}

void ClusterForces::finish(const Atoms& atoms) {
  if (threads_.size() == 1) return;
  for_each_share(Exec(), "md: add the threads' forces", 0, atoms.count,
                 [&](std::int64_t first, std::int64_t last) {
                   for (std::size_t t = 1; t < threads_.size(); ++t) {
                     for (int d = 0; d < 3; ++d) {
                       std::int64_t* const part = &threads_[t].forces.span()[d * atoms.stride];
                       for (std::int64_t i = first; i < last; i += width) {
                         std::int64_t* const sum = &atoms.force(d, i);
                         (SimdWhole::load_unaligned(sum) + SimdWhole::load_unaligned(part + i))
                             .store_unaligned(sum);
                         SimdWhole(0).store_unaligned(part + i);
                       }
                     }
                   }
                 });
}

}  // namespace godwit::cpu
#endif
