#include "godwit/particles/records.hpp"

#include <stdexcept>
#include <string>
#include <utility>

#include "godwit/comm/hash.hpp"
#include "godwit/device/loops.hpp"

namespace godwit {
namespace {

template <class T>
struct TableRows {
  KOKKOS_FORCEINLINE_FUNCTION T* operator[](std::int64_t k) const {
    return data + rows[k] * row_stride;
  }

  /// Asks a CPU for the memory some rows on, since it sees no pattern in hops between columns.
  KOKKOS_FORCEINLINE_FUNCTION void fetch_ahead(const T* row, std::int64_t k, int columns) const {
    constexpr int ahead = 64;
    if (k % 8 == 0 && rows.list != nullptr) prefetch(rows.list, k + 2 * ahead);
    if (column_stride == 1) {
      prefetch(row, ahead * row_stride);
    } else if (k % 8 == 0) {
      for (int c = 0; c < columns; ++c) prefetch(row, ahead * row_stride + c * column_stride);
    }
  }

  T* data;
  std::int64_t row_stride;
  std::int64_t column_stride;
  Indices rows;
};

/// With `Columns` other than 0, the number of columns is known to the compiler: the upkeep of so
/// short a loop would cost as much as its work.
template <class T, int Columns>
void copy_table(const Exec& exec, Label label, std::int64_t count, int given_columns,
                const TableRows<T>& from, const TableRows<T>& to, std::int64_t end) {
  for_each_share(
      exec, label, 0, count, KOKKOS_LAMBDA(std::int64_t first, std::int64_t last) {
        const int columns = Columns > 0 ? Columns : given_columns;
        for (std::int64_t k = first; k < last; ++k) {
          if (to.rows[k] >= end) continue;
          const T* const source = from[k];
          T* const target = to[k];
          from.fetch_ahead(source, k, columns);
          to.fetch_ahead(target, k, columns);
          for (int c = 0; c < columns; ++c)
            target[c * to.column_stride] = source[c * from.column_stride];
        }
      });
}

}  // namespace

// Wider words come first in a record, so that each is aligned.
void RecordLayout::bind(std::span<const StridedArray> arrays, std::int64_t items) {
  slices_.clear();
  bytes_ = 0;
  signature_ = 0;
  for (const int width : {8, 4, 1}) {
    for (const StridedArray& array : arrays) {
      if (array.word_bytes != width) continue;
      if (array.extents[0] < items) {
        throw std::invalid_argument("a View has room for " + std::to_string(array.extents[0]) +
                                    " items, but there are " + std::to_string(items) +
                                    "; only a View that alone owns its memory can grow");
      }
      add_slices(array);
      signature_ = hash(hash(hash(signature_, bytes_), &array - arrays.data()), array.value_type());
    }
  }
  if (bytes_ == 0) throw std::invalid_argument("the Views hold no value for an item");
  bytes_ = (bytes_ + 7) / 8 * 8;
}

// An item's words go into the record with the last index running fastest, whatever the layout.
void RecordLayout::add_slices(const StridedArray& array) {
  std::int64_t words = array.words_per_value;
  for (int d = 1; d < array.dimensions; ++d) words *= array.extents[d];
  // The usual View, of numbers with one or two indices, is one slice.
  if (array.words_per_value == 1 && array.dimensions <= 2 && words > 0) {
    slices_.push_back({{array.data, array.strides[0], array.strides[1]},
                       static_cast<int>(words),
                       array.word_bytes,
                       bytes_});
    bytes_ += words * array.word_bytes;
    return;
  }
  std::int64_t previous = 0;
  for (std::int64_t word = 0; word < words; ++word, bytes_ += array.word_bytes) {
    std::int64_t at = word % array.words_per_value;
    std::int64_t rest = word / array.words_per_value;
    for (int d = array.dimensions - 1; d > 0; rest /= array.extents[d--]) {
      at += rest % array.extents[d] * array.strides[d];
    }
    const std::int64_t gap = at - std::exchange(previous, at);
    if (word > 0 && (slices_.back().columns == 1 || gap == slices_.back().table.column_stride)) {
      slices_.back().table.column_stride = gap;
      ++slices_.back().columns;
    } else {
      slices_.push_back(
          {{array.data + at * array.word_bytes, array.strides[0], 1}, 1, array.word_bytes, bytes_});
    }
  }
}

RecordLayout::Table RecordLayout::in_records(const Slice& slice, const void* buffer) const {
  return {static_cast<std::byte*>(const_cast<void*>(buffer)) + slice.offset,
          bytes_ / slice.word_bytes, 1};
}

void RecordLayout::copy_rows(const Exec& exec, Label label, const Slice& slice, std::int64_t count,
                             const Table& from, Indices from_rows, const Table& to, Indices to_rows,
                             std::int64_t end) {
  if (count == 0) return;
  with_word(slice.word_bytes, [&]<class T>(T /*word*/) {
    const auto rows_of = [](const Table& table, Indices rows) {
      return TableRows<T>{reinterpret_cast<T*>(table.data), table.row_stride, table.column_stride,
                          rows};
    };
    auto* kernel = copy_table<T, 0>;
    if constexpr (sizeof(T) == 8) {
      if (slice.columns == 3) kernel = copy_table<T, 3>;
      if (slice.columns == 7) kernel = copy_table<T, 7>;
      if (slice.columns == 8) kernel = copy_table<T, 8>;
    }
    kernel(exec, label, count, slice.columns, rows_of(from, from_rows), rows_of(to, to_rows), end);
  });
}

void RecordLayout::pack(const Exec& exec, std::int64_t count, Indices items, void* buffer,
                        Indices records) const {
  for (const Slice& slice : slices_) {
    copy_rows(exec, "distributor: pack", slice, count, slice.table, items,
              in_records(slice, buffer), records);
  }
}

void RecordLayout::unpack(const Exec& exec, std::int64_t count, const void* buffer, Indices records,
                          Indices items) const {
  for (const Slice& slice : slices_) {
    copy_rows(exec, "distributor: unpack", slice, count, in_records(slice, buffer), records,
              slice.table, items);
  }
}

void RecordLayout::copy(const Exec& exec, std::int64_t count, Indices from, Indices to,
                        std::int64_t end) const {
  for (const Slice& slice : slices_) {
    copy_rows(exec, "distributor: close holes", slice, count, slice.table, from, slice.table, to,
              end);
  }
}

}  // namespace godwit
