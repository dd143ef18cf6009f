// How items travel. An item is one index along the first dimension of some Views, and its record
// holds all of its values side by side.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "godwit/device/label.hpp"
#include "godwit/device/strided_array.hpp"

namespace godwit {

/// Some items or records, in order: `list[k]`, or `first + k` if there is no list.
struct Indices {
  KOKKOS_FORCEINLINE_FUNCTION std::int64_t operator[](std::int64_t k) const {
    return list != nullptr ? list[k] : first + k;
  }

  const std::int64_t* list = nullptr;
  std::int64_t first = 0;
};

/// Copies items between Views and records. It keeps no View alive.
class RecordLayout {
 public:
  RecordLayout() { slices_.reserve(64); }

  /// Takes these Views from now on. Throws `std::invalid_argument` if one has under `items` items.
  void bind(std::span<const StridedArray> arrays, std::int64_t items);

  /// A multiple of 8.
  std::int64_t bytes() const { return bytes_; }
  /// A hash of the sizes and numbers of an item's values. It does not depend on the Views' layouts.
  std::uint64_t signature() const { return signature_; }

  /// Each launches kernels for `count` items.
  void pack(const Exec& exec, std::int64_t count, Indices items, void* buffer,
            Indices records) const;
  void unpack(const Exec& exec, std::int64_t count, const void* buffer, Indices records,
              Indices items) const;
  /// This one leaves out the items that would go to `end` or beyond.
  void copy(const Exec& exec, std::int64_t count, Indices from, Indices to, std::int64_t end) const;

 private:
  /// A table of words, with a row for each item or record. Its strides count words.
  struct Table {
    std::byte* data;
    std::int64_t row_stride;
    std::int64_t column_stride;
  };

  /// Equally spaced words of each item of one View.
  struct Slice {
    Table table;
    int columns;
    int word_bytes;
    std::int64_t offset;  // in a record, in bytes
  };

  void add_slices(const StridedArray& array);
  Table in_records(const Slice& slice, const void* buffer) const;
  static void copy_rows(const Exec& exec, Label label, const Slice& slice, std::int64_t count,
                        const Table& from, Indices from_rows, const Table& to, Indices to_rows,
                        std::int64_t end = std::numeric_limits<std::int64_t>::max());

  std::vector<Slice> slices_;
  std::int64_t bytes_ = 0;
  std::uint64_t signature_ = 0;
};

}  // namespace godwit
