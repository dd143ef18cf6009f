// A caller's View without its type, so that one compiled kernel serves Views of any type and
// layout.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <type_traits>

#include "godwit/comm/hash.hpp"
#include "godwit/device/backend.hpp"

namespace godwit {

/// The unit in which values of any type are copied.
template <int Bytes>
struct __attribute__((may_alias)) Word {
  std::conditional_t<Bytes == 8, std::uint64_t,
                     std::conditional_t<Bytes == 4, std::uint32_t, std::uint8_t>>
      bits;
};

/// Calls `work(Word<bytes>())`, for 8, 4 or 1.
template <class Work>
void with_word(int bytes, const Work& work) {
  if (bytes == 8) work(Word<8>());
  if (bytes == 4) work(Word<4>());
  if (bytes == 1) work(Word<1>());
}

struct StridedArray {
  static constexpr int most_dimensions = 8;
  enum class Kind : std::uint8_t { floating, integer, other };

  template <class View>
    requires Kokkos::is_view<View>::value
  explicit StridedArray(const View& view)
      : data(reinterpret_cast<std::byte*>(
            const_cast<typename View::non_const_value_type*>(view.data()))),
        dimensions(static_cast<int>(View::rank)) {
    using Value = typename View::non_const_value_type;
    static_assert(std::is_trivially_copyable_v<Value>,
                  "Godwit sends values as bytes, so they must be trivially copyable");
    static_assert(Kokkos::SpaceAccessibility<Exec, typename View::memory_space>::accessible,
                  "a View must be in memory that Kokkos's default execution space can reach");
    if (alignof(Value) >= 4) word_bytes = alignof(Value) == 4 ? 4 : 8;
    words_per_value = sizeof(Value) / word_bytes;
    if (words_per_value == 1 && word_bytes >= 4 && std::is_arithmetic_v<Value>) {
      kind = std::is_integral_v<Value> ? Kind::integer : Kind::floating;
    }
    extents.fill(1);
    for (int d = 0; d < dimensions; ++d) {
      extents[d] = static_cast<std::int64_t>(view.extent(d));
      strides[d] = static_cast<std::int64_t>(view.stride(d)) * words_per_value;
    }
  }

  /// Tells apart values that differ in size, or of which only one is an integer or floating.
  std::uint64_t value_type() const {
    return hash(hash(word_bytes, words_per_value), static_cast<int>(kind));
  }

  std::byte* data;
  int dimensions;
  int word_bytes = 1;
  int words_per_value = 1;
  Kind kind = Kind::other;  // unless a value is a number of 4 or 8 bytes
  std::array<std::int64_t, most_dimensions> extents{};
  std::array<std::int64_t, most_dimensions> strides{};  // in words
};

/// A View whose values may be changed.
template <class View>
concept MutableView = Kokkos::is_view<View>::value && !std::is_const_v<typename View::value_type>;

/// A list of integers on the device: any View of one dimension whose values have 4 or 8
/// bytes converts to it. It does not keep the View alive.
class IntegerList {
 public:
  template <class View>
    requires Kokkos::is_view<View>::value && std::is_integral_v<typename View::value_type>
  IntegerList(const View& view) : IntegerList(StridedArray(view)) {
    static_assert(static_cast<int>(View::rank) == 1 && sizeof(typename View::value_type) >= 4,
                  "a list is a View of one dimension, of int or a wider integer");
  }

  /// A list in a buffer that its maker will use again. The maker then changes `*generation`.
  template <std::integral Integer>
    requires(sizeof(Integer) >= 4)
  IntegerList(const Integer* data, std::int64_t size, std::uint64_t* generation)
      : data_(data),
        size_(size),
        wide_(sizeof(Integer) == 8),
        generation_(generation),
        made_in_(*generation) {}

  void require_current() const {
    if (generation_ == nullptr || *generation_ == made_in_) return;
    throw std::logic_error(
        "a router's list was used after the router had made another, or after its migration");
  }
  void outdate() const {
    if (generation_ != nullptr) ++*generation_;
  }

  /// Whether Godwit made the list. Such a list of leavers names no item twice.
  bool trusted() const { return generation_ != nullptr; }

  /// The entries [first, first + count), or as many of them as there are.
  IntegerList part(std::int64_t first, std::int64_t count) const {
    IntegerList list = *this;
    list.data_ = static_cast<const std::byte*>(data_) + first * stride_ * (wide_ ? 8 : 4);
    list.size_ = std::min(count, size_ - first);
    return list;
  }

  /// For a list of ranks from a router: the number that its communicator gives this process.
  int numbered_for = -1;

  KOKKOS_FORCEINLINE_FUNCTION std::int64_t size() const { return size_; }
  KOKKOS_FORCEINLINE_FUNCTION std::int64_t operator[](std::int64_t k) const {
    return wide_ ? static_cast<const std::int64_t*>(data_)[k * stride_]
                 : static_cast<const std::int32_t*>(data_)[k * stride_];
  }

 private:
  explicit IntegerList(const StridedArray& array)
      : data_(array.data),
        size_(array.extents[0]),
        stride_(array.strides[0]),
        wide_(array.word_bytes == 8) {}

  const void* data_;
  std::int64_t size_;
  std::int64_t stride_ = 1;
  bool wide_;
  std::uint64_t* generation_ = nullptr;
  std::uint64_t made_in_ = 0;
};

}  // namespace godwit
