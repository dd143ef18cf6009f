// The md model's forces on a CPU. The own atoms are sorted into thin columns along z, and each run
// of as many as a vector holds is a cluster. An atom lists the clusters that have an atom within
// reach: an own atom those after its own, and a ghost any. So each pair is listed once, a cluster
// is loaded with no gather, and ghosts need no order.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "godwit/models/cpu/simd.hpp"
#include "godwit/models/md/atoms.hpp"
#include "godwit/particles/cell_list.hpp"

/// xsimd's `fma` may round twice: version 8 does so even with AVX-512.
template <>
GODWIT_INLINE godwit::cpu::Simd godwit::md::fused(const cpu::Simd& a, const cpu::Simd& b,
                                                  const cpu::Simd& c) {
#if defined(__AVX512F__)
  return _mm512_fmadd_pd(a, b, c);
#elif defined(__FMA__)
  return _mm256_fmadd_pd(a, b, c);
#else
  using Numbers = std::array<double, cpu::width>;
  Numbers result{};
  for (int k = 0; k < cpu::width; ++k) {
    result[k] = std::fma(std::bit_cast<Numbers>(a)[k], std::bit_cast<Numbers>(b)[k],
                         std::bit_cast<Numbers>(c)[k]);
  }
  return std::bit_cast<cpu::Simd>(result);
#endif
}

namespace godwit::cpu {

/// It has the members of `md::PairForces`.
class ClusterForces {
 public:
  static constexpr bool half_lists = true;
  static constexpr int interior_parts = 4;
  static constexpr int cluster_size = width;

  ClusterForces(const md::Parameters& p, const BlockBounds& /*block*/)
      : p_(&p), threads_(cpu_threads()) {}

  CellList make_cells(const Region& block, double density) {
    // A cluster is then about a cube.
    const double side = std::max(std::cbrt(width / density), p_->reach() / 4);
    group_side_ = 1.5 * side;
    return {block, {side, side, side / 6}, 2 * p_->reach() + group_side_};
  }

  void build(const md::Atoms& atoms, const Bins& own_atoms);
  void add_interior(const md::Atoms& atoms, int part, md::PairSums* sums);
  void add_boundary(const md::Atoms& atoms, md::PairSums* sums);
  void finish(const md::Atoms& atoms);

  /// The lists of consecutive clusters of own atoms, or of ghosts. An entry is the first atom of a
  /// listed cluster, plus the lane of the atom that lists it. An atom's entries are adjacent.
  struct Lists {
    static constexpr int lookahead = 2;  // The force loop reads so many entries past the last.

    std::int64_t size() const { return std::ssize(starts) - 1; }

    std::int64_t first_atom = 0;
    std::vector<std::int64_t> starts;  // for each cluster, and one more
    std::vector<int> entries;

    // Working room for the entries of one cluster.
    std::vector<int> numbers;  // 0, 1, 2 and so on
    std::vector<Simd> r2;
    std::vector<int> marks;   // not 0 for an entry that has a pair within the cutoff
    std::vector<int> near;    // those entries
    std::vector<int> places;  // and their numbers
  };

 private:
  /// Every thread but the first sums the own atoms' forces in an array of its own.
  struct alignas(64) Thread {
    Lists own;
    Lists ghosts;
    std::vector<int> candidates;
    Buffer<std::int64_t> forces{"a thread's forces"};
    md::PairSums sums;
  };

  template <bool Own>
  void add(const md::Atoms& atoms, int part, int parts, md::PairSums* sums);

  const md::Parameters* p_;
  std::vector<Thread> threads_;
  double group_side_ = 0;  // Atoms within a cube of this side share their search for clusters.
};

}  // namespace godwit::cpu
