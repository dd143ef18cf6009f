#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <new>
#include <utility>
#include <vector>

namespace godwit {

/// Takes a long array straight from the system, in huge pages, and gives it straight back. It does
/// not clear the items.
template <class T>
struct LargeAllocator {
  using value_type = T;
  static constexpr std::size_t huge_page = std::size_t{2} << 20;

  LargeAllocator() = default;
  template <class Other>
  explicit LargeAllocator(const LargeAllocator<Other>& /*other*/) {}
  bool operator==(const LargeAllocator&) const = default;

  T* allocate(std::size_t count) {
    if (count * sizeof(T) < huge_page) return std::allocator<T>().allocate(count);
    void* memory =
        mmap(nullptr, mapped(count), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) throw std::bad_alloc();
    madvise(memory, mapped(count), MADV_HUGEPAGE);
    return static_cast<T*>(memory);
  }

  void deallocate(T* items, std::size_t count) {
    if (count * sizeof(T) < huge_page) return std::allocator<T>().deallocate(items, count);
    munmap(items, mapped(count));
  }

  template <class... Arguments>
  void construct(T* item, Arguments&&... arguments) {
    if constexpr (sizeof...(Arguments) > 0) new (item) T(std::forward<Arguments>(arguments)...);
  }

  static std::size_t mapped(std::size_t count) {
    return (count * sizeof(T) + huge_page - 1) / huge_page * huge_page;
  }
};

/// A vector of plain values, which `resize` leaves uninitialised. Room that is only reserved takes
/// no memory.
template <class T>
using LargeVector = std::vector<T, LargeAllocator<T>>;

/// Sets the size of a vector whose contents are no longer needed. It leaves room to spare, since
/// the next batch may be a little longer.
template <class T>
void reuse(LargeVector<T>& items, std::size_t size) {
  items.clear();
  if (size > items.capacity()) items.reserve(size + size / 8);
  items.resize(size);
}

}  // namespace godwit
