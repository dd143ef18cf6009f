#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>

#include "godwit/device/fence.hpp"

namespace godwit {

/// Unused memory of up to this size is not worth giving back.
inline constexpr std::int64_t harmless_bytes = std::int64_t{4} << 20;

/// Asks the system to back host memory with huge pages, which spares long sweeps their TLB misses.
void advise_huge_pages(std::span<std::byte> memory);

/// Gives the pages of host memory that is no longer needed back to the system, before it is freed.
void discard_pages(std::span<std::byte> memory);

/// How often this process has called that, which is whenever a buffer in host memory has changed
/// size.
std::int64_t buffer_changes();

/// An allocation has failed.
class OutOfMemory : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};
[[noreturn]] void throw_out_of_memory(const std::string& label, std::size_t bytes);

/// Copies between memory spaces in order with the kernels; it may return before the copy is done.
template <class ToSpace, class FromSpace, class T>
void copy_async(T* to, const T* from, std::int64_t count, const Exec& exec = Exec()) {
  if (count == 0) return;
  using Unmanaged = Kokkos::MemoryTraits<Kokkos::Unmanaged>;
  const std::size_t bytes = count * sizeof(T);
  Kokkos::deep_copy(
      exec, Kokkos::View<char*, ToSpace, Unmanaged>(reinterpret_cast<char*>(to), bytes),
      Kokkos::View<const char*, FromSpace, Unmanaged>(reinterpret_cast<const char*>(from), bytes));
}

/// An uninitialised array that keeps its room, so that a run in steady state allocates nothing.
/// Kernels capture its `span`.
template <class T, class Space = DeviceSpace>
class Buffer {
 public:
  explicit Buffer(std::string label, std::int64_t size = 0) : label_(std::move(label)) {
    if (size > 0) reallocate(size, 0);
  }

  /// A copy of host values.
  Buffer(std::string label, std::span<const T> values)
      : Buffer(std::move(label), std::ssize(values)) {
    copy_async<Space, Kokkos::HostSpace>(view_.data(), values.data(), size());
    fence();
  }

  Buffer(Buffer&& other) noexcept { *this = std::move(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    std::swap(label_, other.label_);
    std::swap(view_, other.view_);
    return *this;
  }
  ~Buffer() { release(); }

  std::int64_t size() const { return static_cast<std::int64_t>(view_.size()); }
  std::span<T> span() const { return {view_.data(), view_.size()}; }

  /// Makes room for `count` items, with some to spare, and keeps the first `keep`.
  void reserve(std::int64_t count, std::int64_t keep = 0) {
    if (count > size()) reallocate(count + std::max(count / 2, least_spare), keep);
  }

  /// Forgets the contents, and keeps only a little room.
  void shrink() { reallocate(least_spare, 0); }

  /// Gives the memory up, but never frees it.
  // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks)
  void abandon() { static_cast<void>(new auto(std::exchange(view_, {}))); }

 private:
  /// Counts that scatter about a small mean need more to spare than a fraction of it.
  static constexpr std::int64_t least_spare = 4096;

  /// Gives the memory back to the system, which `free` alone may not do.
  void release() {
    if constexpr (!on_gpu) discard_pages(std::as_writable_bytes(span()));
    view_ = {};
  }

  void reallocate(std::int64_t size, std::int64_t keep) {
    Kokkos::fence();  // Kernels on any execution space instance may be using the old memory.
    if (keep == 0) release();
    Kokkos::View<T*, Space> grown;
    try {
      grown =
          Kokkos::View<T*, Space>(Kokkos::view_alloc(Kokkos::WithoutInitializing, label_), size);
    } catch (const std::exception&) {
      throw_out_of_memory(label_, size * sizeof(T));
    }
    if constexpr (!on_gpu) advise_huge_pages(std::as_writable_bytes(std::span(grown.data(), size)));
    copy_async<Space, Space>(grown.data(), view_.data(), keep);
    fence();
    release();
    view_ = grown;
  }

  std::string label_;
  Kokkos::View<T*, Space> view_;
};

}  // namespace godwit
