// Deposits on a CPU's threads. An atomic addition costs many plain ones, so each thread sums in a
// window of its own: a box of cells round its share of the sorted particles. The windows together
// take about twice the field's memory, however many threads there are.
#pragma once

#include <atomic>
#include <cstdint>
#include <span>
#include <vector>

#include "godwit/device/buffer.hpp"
#include "godwit/grid/field.hpp"

namespace godwit {

class DepositWindows {
 public:
  /// A thread's sums. All are 0, except from a kernel until `flush`.
  struct alignas(64) Window {
    Box box;
    std::int64_t* values;
    // The cells whose whole reach is in the box: from `lowest` to `highest`, both included.
    Real3 lowest;
    Real3 highest;
    // The few cells round the last stray, which is a particle outside the window.
    Box patch;
    std::int64_t* patch_values;
    std::int64_t strays;  // since the window was placed
    Int3 last_stray;
  };

  /// A kernel adds to a cell, and to up to `reach` cells above it along each axis.
  DepositWindows(const FieldView<std::int64_t>& field, const Box& block, int reach, int threads);

  /// A thread's window. It is moved to the strays once they have cost as much as a move does.
  Window& window(std::int64_t thread) {
    Window& own = windows_[thread];
    if (own.strays > patience_) move(own);
    return own;
  }

  /// Opens the window's patch round a cell, given by its offset in the field, and returns its sums.
  /// They are valid until the thread's next stray.
  Cell<std::int64_t> stray(Window& window, std::int64_t offset);

  /// Adds all windows to the field.
  void flush();

  std::int64_t words() const { return words_.size(); }

 private:
  void place(Window& window, const Int3& cell) const;
  void move(Window& window);
  void flush(const Box& box, std::int64_t* values);

  FieldView<std::int64_t> field_;
  Box block_;
  int reach_;
  Int3 sides_;      // of the sort's tiles
  Int3 extents_{};  // of a window
  int margin_ = 0;  // of cells on each side of its tiles
  std::int64_t patience_ = 0;
  Buffer<std::int64_t, Kokkos::HostSpace> words_{"threads' deposits"};
  std::vector<Window> windows_;
  std::vector<std::atomic_flag> row_locks_;
};

/// A thread's window, with the `offset` and `at` of a `GridView`. A kernel must be done with one
/// cell before it asks for the next.
template <int N>
class ThreadSums {
 public:
  GODWIT_INLINE ThreadSums(const GridView<std::int64_t, N>& field, DepositWindows& windows,
                           std::int64_t thread)
      : windows_(&windows),
        window_(&windows.window(thread)),
        field_(field),
        own_(window_->values, window_->box) {}

  /// It is negative for a stray.
  template <class Real>
  GODWIT_INLINE Whole<Real> offset(const Vector3<Real>& cell) const {
    const auto along = [&](int d) {
      return all(cell[d] >= window_->lowest[d], cell[d] <= window_->highest[d]);
    };
    return nearest_integer(select(all(along(0), along(1), along(2)), own_.real_offset(cell),
                                  -1.0 - field_.real_offset(cell)));
  }

  GODWIT_INLINE Cell<std::int64_t> at(std::int64_t offset) const {
    if (offset >= 0) [[likely]]
      return own_.at(offset);
    return windows_->stray(*window_, -1 - offset);
  }

 private:
  DepositWindows* windows_;
  DepositWindows::Window* window_;
  GridView<std::int64_t, N> field_;
  GridView<std::int64_t, N> own_;
};

}  // namespace godwit
