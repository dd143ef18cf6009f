#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>

#include "godwit/comm/large_vector.hpp"
#include "godwit/device/buffer.hpp"
#include "godwit/io/openpmd_reader.hpp"

namespace godwit {

/// Lets a rank go through its share of a list in small batches, while the file sees few requests.
template <class T>
class ReadAhead {
 public:
  /// For the values [begin, end), in requests of some length. Others are read as they are asked
  /// for.
  ReadAhead(Component component, std::int64_t begin, std::int64_t end, std::int64_t request_length)
      : component_(std::move(component)), begin_(begin), end_(end), length_(request_length) {}

  const Component& component() const { return component_; }

  /// Values from `first` on: `count` of them, or fewer where a request ends. They are valid until
  /// the next call.
  std::span<const T> view(std::int64_t first, std::int64_t count) {
    std::int64_t from = first;
    std::int64_t to = first + count;
    if (first >= begin_ && first < end_) {
      from = first - (first - begin_) % length_;
      to = std::min(from + length_, end_);
    }
    count = std::min(count, to - first);
    if (component_.is_constant()) {
      if (count > std::ssize(held_)) load(first, count);
      return std::span(held_).first(count);
    }
    if (first < valid_from_ || first + count > held_from_ + std::ssize(held_))
      load(from, to - from);
    return std::span(held_).subspan(first - held_from_, count);
  }

  void read(std::int64_t first, std::span<T> values) {
    for (std::int64_t done = 0; done < std::ssize(values);) {
      const std::span<const T> some = view(first + done, std::ssize(values) - done);
      std::ranges::copy(some, values.begin() + done);
      done += std::ssize(some);
    }
  }

  /// Says that the values before `index` are no longer needed. The last request's memory is given
  /// back bit by bit, so it does not add to the peak of what its values go into.
  void release_before(std::int64_t index) {
    if (index >= end_) held_ = LargeVector<T>();
    if (component_.is_constant() || held_from_ + std::ssize(held_) != end_ ||
        (index - valid_from_) * std::int64_t{sizeof(T)} < 1 << 20 || held_.empty()) {
      return;
    }
    discard_pages(std::as_writable_bytes(std::span(held_).first(index - held_from_)));
    valid_from_ = index;
  }

 private:
  void load(std::int64_t first, std::int64_t count) {
    held_.clear();
    held_.resize(count);
    held_from_ = valid_from_ = first;
    try {
      component_.read(first, std::span(held_));
    } catch (const std::exception&) {
      held_.clear();
      throw;
    }
  }

  Component component_;
  std::int64_t begin_;
  std::int64_t end_;
  std::int64_t length_;
  LargeVector<T> held_;
  std::int64_t held_from_ = 0;
  std::int64_t valid_from_ = 0;
};

}  // namespace godwit
