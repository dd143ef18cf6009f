// The loops that Godwit launches. Each is written once, and fits itself to a CPU or a GPU.
#pragma once

#include <algorithm>
#include <cstdint>

#include "godwit/comm/tally.hpp"
#include "godwit/device/backend.hpp"
#include "godwit/device/label.hpp"

namespace godwit {

/// Without this hint, CUDA and HIP pass a kernel's data past 512 bytes through constant memory, and
/// wait for the last kernel that used it.
using AsArguments = Kokkos::Experimental::WorkItemProperty::HintLightWeight_t;

/// Kokkos's default index is 32 bits wide on CUDA.
using Range = Kokkos::RangePolicy<Exec, Kokkos::IndexType<std::int64_t>, AsArguments>;

/// How many items a thread takes at once. On a CPU it is as many as a mask has bits.
inline constexpr int chunk_size = gpu_shapes ? 1 : 64;

/// Calls `body(i)` for i in [0, count).
template <class Body>
void for_each(const Exec& exec, Label label, std::int64_t count, const Body& body) {
  if (count > 0) Kokkos::parallel_for(label.str(), Range(exec, 0, count), body);
}

/// Each thread's share of so many items: one long stretch of whole chunks on a CPU, and one item on
/// a GPU.
inline std::int64_t share_length(std::int64_t count) {
  const std::int64_t round = std::int64_t{chunk_size} * cpu_threads();
  return gpu_shapes ? 1 : (count + round - 1) / round * chunk_size;
}

/// The items [from, to) of each thread's share, counted from its start.
struct Slab {
  std::int64_t from = 0;
  std::int64_t to = std::int64_t{1} << 62;
};

/// Calls `body(first, last)` for each thread's share of [begin, end), or for a slab of it.
template <class Body>
void for_each_share(const Exec& exec, Label label, std::int64_t begin, std::int64_t end,
                    const Body& body, Slab slab = {}) {
  if (begin >= end) return;
  const std::int64_t share = share_length(end - begin);
  const std::int64_t length = std::min(slab.to, share) - slab.from;
  for_each(
      exec, label, (end - begin - slab.from + share - 1) / share,
      KOKKOS_LAMBDA(std::int64_t thread) GODWIT_FLATTEN {
        const Body local = body;  // A copy cannot be aliased, so its members stay in registers.
        // Spelled out for the GPU, so that the compiler can drop the loops over a share.
        const std::int64_t first = begin + (gpu_shapes ? thread : thread * share + slab.from);
        local(first, gpu_shapes ? first + 1 : std::min(first + length, end));
      });
}

/// The length of the chunk at `first` in a share that ends at `last`.
KOKKOS_FORCEINLINE_FUNCTION int chunk_length(std::int64_t first, std::int64_t last) {
  return last - first < chunk_size ? static_cast<int>(last - first) : chunk_size;
}

// The loops below run on the default instance of the execution space.

template <class Body>
void for_each(Label label, std::int64_t count, const Body& body) {
  for_each(Exec(), label, count, body);
}

/// `for_each`, vectorised on a CPU. No call of `body` may touch what another writes.
template <class Body>
void for_each_independent(Label label, std::int64_t count, const Body& body) {
  for_each_share(
      Exec(), label, 0, count, KOKKOS_LAMBDA(std::int64_t first, std::int64_t last) {
        GODWIT_INDEPENDENT_ITERATIONS
        for (std::int64_t i = first; i < last; ++i) body(i);
      });
}

/// Combines the tallies `term(i)` for i in [0, count), and waits for the result.
template <class Term>
Tally tally(Label label, std::int64_t count, const Term& term) {
  Tally total;
  if (count > 0) {
    Kokkos::parallel_reduce(
        label.str(), Range(0, count),
        KOKKOS_LAMBDA(std::int64_t i, Tally& partial) { partial += term(i); }, total);
  }
  return total;
}

}  // namespace godwit
