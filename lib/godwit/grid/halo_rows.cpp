#include "godwit/grid/halo_rows.hpp"

#include <algorithm>
#include <utility>

#include "godwit/device/loops.hpp"

namespace godwit {
namespace {

/// Neighbouring GPU threads share a row, so that their accesses coalesce. Rows are cut so short
/// that each thread has a few words.
constexpr int threads_per_row = gpu_shapes ? 8 : 1;
constexpr std::int64_t longest_row = gpu_shapes ? 4 * threads_per_row : std::int64_t{1} << 62;

/// The words of a row lie `step` apart in the field, and `far_step` apart in `far`.
template <class T, bool Adds, bool Outwards>
void move_rows(const Exec& exec, Label label, std::span<const Row> rows, T* field,
               std::int64_t step, T* far, std::int64_t far_step) {
  constexpr int threads = threads_per_row;
  T* const to = Outwards ? far : field;
  const T* const from = Outwards ? field : far;
  const std::int64_t to_step = Outwards ? far_step : step;
  const std::int64_t from_step = Outwards ? step : far_step;
  for_each_share(
      exec, label, 0, std::ssize(rows) * threads,
      KOKKOS_LAMBDA(std::int64_t first, std::int64_t last) {
        const auto move = [&](std::int64_t to_stride, std::int64_t from_stride) {
          for (std::int64_t thread = first; thread < last; ++thread) {
            const Row row = rows[thread / threads];
            T* const target = to + (Outwards ? row.there : row.here);
            const T* const source = from + (Outwards ? row.here : row.there);
            GODWIT_INDEPENDENT_ITERATIONS
            for (std::int64_t k = thread % threads; k < row.words; k += threads) {
              if constexpr (Adds) {
                add_atomically(target[k * to_stride],
                               source[k * from_stride]);  // A cell may have many ghosts.
              } else {
                target[k * to_stride].bits = source[k * from_stride].bits;
              }
            }
          }
        };
        // Contiguous rows get a loop of their own, which a CPU vectorises.
        to_step == 1 && from_step == 1 ? move(1, 1) : move(to_step, from_step);
      });
}

}  // namespace

FieldRows::FieldRows(const Communicator& comm, const StridedArray& array, const Box& stored)
    : array_(array),
      stored_(stored),
      strides_{array.strides[0], array.strides[1], array.strides[2], array.strides[3], 1} {
  // Any order is right, and that of the memory is fastest. The first rank's serves for all.
  const PerDimension extents = extents_of(stored);
  std::ranges::sort(order_, {}, [&](int d) { return std::pair(extents[d] == 1, strides_[d]); });
  MPI_Bcast(order_.data(), dimensions, MPI_INT, 0, comm.get());
}

FieldRows::PerDimension FieldRows::extents_of(const Box& box) const {
  return {box.extent(0), box.extent(1), box.extent(2), array_.extents[3], array_.words_per_value};
}

std::int64_t FieldRows::first_word(const Box& box) const {
  std::int64_t word = 0;
  for (int d = 0; d < 3; ++d) word += (box.lower[d] - stored_.lower[d]) * strides_[d];
  return word;
}

template <class Visit>
void FieldRows::for_each_row(const Box& box, const Visit& visit) const {
  const PerDimension extents = extents_of(box);
  // A row takes in the next dimension too, wherever that goes on at the same spacing.
  std::int64_t words = extents[order_[0]];
  int outer = 1;
  for (; outer < dimensions; words *= extents[order_[outer++]]) {
    const int d = order_[outer];
    if (extents[d] != 1 && strides_[d] != words * strides_[order_[0]]) break;
  }
  // The other dimensions count the rows, as the digits of an odometer do.
  std::int64_t rows = 1;
  for (int level = outer; level < dimensions; ++level) rows *= extents[order_[level]];
  PerDimension index{};
  for (std::int64_t offset = 0; rows-- > 0;) {
    for (std::int64_t at = 0; at < words; at += longest_row) {
      visit(offset + at * strides_[order_[0]], std::min(longest_row, words - at));
    }
    for (int level = outer; level < dimensions; ++level) {
      const int d = order_[level];
      offset += strides_[d];
      if (++index[d] < extents[d]) break;
      offset -= std::exchange(index[d], 0) * strides_[d];
    }
  }
}

void FieldRows::add_packed(std::vector<Row>& rows, const Box& box, std::int64_t& bytes) const {
  const std::int64_t first = first_word(box);
  std::int64_t packed = bytes / array_.word_bytes;
  for_each_row(box, [&](std::int64_t offset, std::int64_t words) {
    rows.push_back({first + offset, std::exchange(packed, packed + words), words});
  });
  bytes = packed * array_.word_bytes;
}

void FieldRows::add_local(std::vector<Row>& rows, const Box& here, const Box& there) const {
  const std::int64_t first_here = first_word(here);
  const std::int64_t first_there = first_word(there);
  for_each_row(here, [&](std::int64_t offset, std::int64_t words) {
    rows.push_back({first_here + offset, first_there + offset, words});
  });
}

void FieldRows::move(const Exec& exec, Label label, RowMove how, std::span<const Row> rows,
                     void* buffer) const {
  const std::int64_t step = strides_[order_[0]];
  const auto launch = [&]<class T>(T /*word*/) {
    constexpr bool adds = std::is_arithmetic_v<T>;
    const bool outwards = how == RowMove::copy_out || how == RowMove::add_out;
    T* const field = reinterpret_cast<T*>(array_.data);
    (outwards ? move_rows<T, adds, true>
              : move_rows<T, adds, false>)(exec, label, rows, field, step,
                                           buffer != nullptr ? static_cast<T*>(buffer) : field,
                                           buffer != nullptr ? 1 : step);
  };
  if (how == RowMove::copy_out || how == RowMove::copy_in) {
    with_word(array_.word_bytes, launch);
  } else if (array_.kind == StridedArray::Kind::floating) {
    array_.word_bytes == 8 ? launch(0.0) : launch(0.0F);
  } else {  // Unsigned sums have the bits of signed ones.
    array_.word_bytes == 8 ? launch(std::uint64_t{}) : launch(std::uint32_t{});
  }
}

Message lay_out_message(const std::vector<FieldRows>& fields, std::vector<std::vector<Row>>& rows,
                        int rank, const std::vector<Box>& boxes, std::int64_t first) {
  std::int64_t end = first;
  for (std::size_t f = 0; f < fields.size(); ++f) {
    for (const Box& box : boxes) fields[f].add_packed(rows[f], box, end);
    end = first + (end - first + 7) / 8 * 8;
  }
  return {rank, first, end - first};
}

}  // namespace godwit
