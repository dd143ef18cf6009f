// What differs between Kokkos's versions and back ends.
#pragma once

#include <Kokkos_Core.hpp>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <type_traits>

#include "godwit/math/number.hpp"

#if defined(KOKKOS_ENABLE_CUDA) || defined(KOKKOS_ENABLE_HIP) || defined(KOKKOS_ENABLE_SYCL)
#define GODWIT_GPU
#define GODWIT_GPU_SHAPES
#define GODWIT_INDEPENDENT_ITERATIONS
#elif defined(__clang__)
// Not `assume_safety`, under which all lanes share a local array that is indexed at run time.
#define GODWIT_INDEPENDENT_ITERATIONS _Pragma("clang loop vectorize(enable)")
#else
/// Before a loop in which no iteration touches what another writes: it may be vectorised.
#define GODWIT_INDEPENDENT_ITERATIONS _Pragma("GCC ivdep")
#endif

/// On a function: all that it calls is inlined, without which its loops could not be vectorised.
#if defined(GODWIT_GPU) || defined(__SANITIZE_ADDRESS__)
#define GODWIT_FLATTEN
#else
#define GODWIT_FLATTEN __attribute__((flatten))
#endif

namespace godwit {

using Exec = Kokkos::DefaultExecutionSpace;
using DeviceSpace = Exec::memory_space;

inline constexpr bool on_gpu = !std::is_same_v<Exec, Kokkos::DefaultHostExecutionSpace>;

/// Whether kernels take the shapes that suit a GPU: one item a thread, atomic deposits, and
/// messages through host memory. A CPU build takes them too if it defines GODWIT_GPU_SHAPES, to
/// test them.
#ifdef GODWIT_GPU_SHAPES
inline constexpr bool gpu_shapes = true;
#else
inline constexpr bool gpu_shapes = false;
#endif

#ifdef KOKKOS_ENABLE_SERIAL
inline constexpr bool one_thread = std::is_same_v<Exec, Kokkos::Serial>;
#else
inline constexpr bool one_thread = false;
#endif

inline namespace portable {
#if KOKKOS_VERSION >= 40100
KOKKOS_INLINE_FUNCTION int countr_zero(std::uint64_t bits) {
  return Kokkos::Experimental::countr_zero_builtin(bits);
}
KOKKOS_INLINE_FUNCTION int popcount(std::uint64_t bits) {
  return Kokkos::Experimental::popcount_builtin(bits);
}
#else
static_assert(one_thread, "threads and GPUs need Kokkos 4.1 or later");
using std::countr_zero;
using std::popcount;
#endif
}  // namespace portable

#if KOKKOS_VERSION >= 40100
using PinnedSpace = Kokkos::SharedHostPinnedSpace;
#else
using PinnedSpace = Kokkos::HostSpace;
#endif

/// The number of CPU threads that share a kernel; 1 on a GPU. It works before Kokkos has started.
inline int cpu_threads() {
  if (one_thread || gpu_shapes) return 1;
#ifdef KOKKOS_ENABLE_OPENMP
  if (!Kokkos::is_initialized()) return omp_get_max_threads();
#endif
  return Kokkos::is_initialized() ? Exec().concurrency() : 1;
}

/// Adds to a value that other threads may be adding to, and returns what was there.
template <class T>
KOKKOS_FORCEINLINE_FUNCTION T fetch_add(T& target, T term) {
  // Kokkos 3.4 takes a bus lock even when Serial is its only back end.
  if constexpr (one_thread && !gpu_shapes) {
    const T before = target;
    target = before + term;
    return before;
  } else {
    return Kokkos::atomic_fetch_add(&target, term);
  }
}

/// The same where the value before is not wanted, which lets a GPU's thread go on at once.
template <class T>
KOKKOS_FORCEINLINE_FUNCTION void add_atomically(T& target, T term) {
  if constexpr (one_thread && !gpu_shapes) {
    target += term;
  } else {
    Kokkos::atomic_add(&target, term);
  }
}

/// `fetch_add` for setting bits.
template <class T>
KOKKOS_FORCEINLINE_FUNCTION T fetch_or(T& target, T bits) {
  if constexpr (one_thread && !gpu_shapes) {
    const T before = target;
    target = before | bits;
    return before;
  } else {
    return Kokkos::atomic_fetch_or(&target, bits);
  }
}

/// Asks a CPU to fetch the value `ahead` places on, which need not exist. A GPU hides the wait by
/// itself.
template <class T>
KOKKOS_FORCEINLINE_FUNCTION void prefetch([[maybe_unused]] const T* value,
                                          [[maybe_unused]] std::int64_t ahead = 0) {
#ifndef GODWIT_GPU
  const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(value) + ahead * sizeof(T);
  __builtin_prefetch(reinterpret_cast<const void*>(address));  // NOLINT(performance-no-int-to-ptr)
#endif
}

/// Such as "Kokkos 5.0.2 OpenMP".
std::string backend_name();

/// What a rank's kernels run on.
struct Device {
  std::string name;     // the GPU's, or "CPU" and the number of threads
  std::string address;  // on its node's PCI bus, if it has one
  std::string id;       // tells it from the other devices of its node; empty for the host
};

/// This rank's device. Kokkos must be running.
Device this_device();

struct DeviceMemory {
  std::int64_t total = 0;
  std::optional<std::int64_t> free;  // Some SYCL devices do not say.
};

/// The memory of this rank's GPU, or nothing on a CPU. Kokkos must be running.
std::optional<DeviceMemory> device_memory_bytes();

}  // namespace godwit
