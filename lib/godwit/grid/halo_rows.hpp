// Copies boxes of cells, in a field of any layout, as rows of equally spaced words.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "godwit/comm/exchange.hpp"
#include "godwit/device/label.hpp"
#include "godwit/device/strided_array.hpp"
#include "godwit/domain/box.hpp"

namespace godwit {

/// Words that start at `here` in a field, and at `there` in a message buffer or elsewhere in the
/// field.
struct Row {
  std::int64_t here;
  std::int64_t there;
  std::int64_t words;
};

/// Copying or adding, out of a row's place `here` or into it.
enum class RowMove : std::uint8_t { copy_out, copy_in, add_out, add_in };

class FieldRows {
 public:
  /// Collective. `array` has the indices (x, y, z) or (x, y, z, component) for the `stored` cells.
  FieldRows(const Communicator& comm, const StridedArray& array, const Box& stored);

  const StridedArray& array() const { return array_; }

  /// Appends the rows of a box, whose words lie back to back in a buffer from `bytes` on, and
  /// advances `bytes` past them. Every rank puts them in the same order.
  void add_packed(std::vector<Row>& rows, const Box& box, std::int64_t& bytes) const;
  /// Appends the rows of a box, with those of an equally large box of the field as `there`.
  void add_local(std::vector<Row>& rows, const Box& here, const Box& there) const;

  /// Launches the kernel for rows that are packed in `buffer`, or that are local if that is null.
  void move(const Exec& exec, Label label, RowMove how, std::span<const Row> rows,
            void* buffer) const;

 private:
  /// x, y, z, the component, and the word within a value.
  static constexpr int dimensions = 5;
  using PerDimension = std::array<std::int64_t, dimensions>;

  PerDimension extents_of(const Box& box) const;
  std::int64_t first_word(const Box& box) const;
  /// Calls `visit(offset from the box's first word, words)` for each row of a box.
  template <class Visit>
  void for_each_row(const Box& box, const Visit& visit) const;

  StridedArray array_;
  Box stored_;
  PerDimension strides_;
  std::array<int, dimensions> order_{0, 1, 2, 3, 4};  // in a message, from the fastest on
};

/// The message that holds some boxes of all fields, from byte `first` of a buffer on. Each field
/// starts on a multiple of 8 bytes, and its rows are added to its list.
Message lay_out_message(const std::vector<FieldRows>& fields, std::vector<std::vector<Row>>& rows,
                        int rank, const std::vector<Box>& boxes, std::int64_t first);

}  // namespace godwit
