#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "godwit/device/buffer.hpp"
#include "godwit/particles/position_list.hpp"

namespace godwit {

/// One direction of a cell list. Each cell has a bin. Where a region has far more cells than
/// particles, the axis is folded: cells that are `bins` apart share one.
struct BinAxis {
  /// A position outside the region gets the nearest cell.
  KOKKOS_FORCEINLINE_FUNCTION int cell(double x) const {
    const double along = (x - lower) * cells_per_length;
    const double not_below = along > 0 ? along : 0;
    return static_cast<int>(not_below < cells - 1 ? not_below : cells - 1);
  }

  double lower;
  double cell_size;
  double cells_per_length;
  int cells;
  int bins;
  int mask;  // a cell's bin is `cell & mask`
};

/// The bins of the cells that cover an interval, in ascending order. If the interval passes the end
/// of a folded axis, the first `wrapped` of them are those past the end.
struct BinWindow {
  KOKKOS_FORCEINLINE_FUNCTION BinWindow(const BinAxis& axis, double from, double to)
      : first_cell(axis.cell(from)),
        first_bin(first_cell & axis.mask),
        count(axis.cell(to) - first_cell + 1),
        wrapped(first_bin + count > axis.bins ? first_bin + count - axis.bins : 0) {}

  KOKKOS_FORCEINLINE_FUNCTION int bin(int k) const {
    return k < wrapped ? k : first_bin + k - wrapped;
  }
  KOKKOS_FORCEINLINE_FUNCTION int cell(int k) const {
    return first_cell + k - wrapped + (k < wrapped ? count : 0);
  }

  int first_cell;
  int first_bin;
  int count;
  int wrapped;
};

/// A cell list as kernels see it. Bins are numbered with z running fastest, so that a window along
/// z is one stretch of the sorted particles, or two if it wraps.
struct Bins {
  KOKKOS_FORCEINLINE_FUNCTION std::int64_t column(int x_bin, int y_bin) const {
    return (std::int64_t{x_bin} * axes[1].bins + y_bin) * axes[2].bins;
  }

  /// Calls `visit(first, last)` for the places in the sorted order that a window of a column has.
  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void for_each_stretch(std::int64_t column_start, const BinWindow& z,
                                                    const Visit& visit) const {
    const int* start = starts + column_start;
    if (z.wrapped > 0) visit(start[0], start[z.wrapped]);
    visit(start[z.first_bin], start[z.first_bin + z.count - z.wrapped]);
  }

  std::array<BinAxis, 3> axes;
  const int* starts;     // for each bin, and one more: its first place in the sorted order
  const int* particles;  // for each place
};

/// A counting sort of particles into small cells. Its memory is in proportion to the particles,
/// however empty the region is.
class CellList {
 public:
  /// Cells have about the sides `cell_size`. No `BinWindow` may be wider than `widest_window`.
  CellList(const Region& region, const Real3& cell_size, double widest_window)
      : region_(region), cell_size_(cell_size), widest_window_(widest_window) {}

  /// The result is valid until the next sort.
  Bins sort(const Exec& exec, std::int64_t count, const PositionList& positions);

 private:
  std::array<BinAxis, 3> choose_axes(std::int64_t count) const;

  Region region_;
  Real3 cell_size_;
  double widest_window_;
  Buffer<int> starts_{"cell list's starts"};
  Buffer<int> keys_{"cell list's keys"};
  Buffer<int> particles_{"cell list's order"};
};

}  // namespace godwit
