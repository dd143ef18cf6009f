#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "godwit/grid/deposit_tile.hpp"
#include "godwit/grid/deposit_windows.hpp"
#include "godwit/grid/field.hpp"

namespace godwit {

inline constexpr bool has_windows = !one_thread && !gpu_shapes;

/// Lets a kernel over particles add to a field of `Deposits` that has `N` components. A GPU adds
/// atomically, to a team's tile where it can. Each thread of a CPU adds to its window.
template <int N>
struct Depositor {
  /// The sums to which the thread that has particle `i` adds.
  KOKKOS_FORCEINLINE_FUNCTION auto field_for(std::int64_t i) const {
    if constexpr (has_windows) {
      return ThreadSums<N>(sums, *windows, i / share);
    } else {
      return sums;
    }
  }

  /// The sums of a cell, whose indices are whole numbers, and of up to `Reach` above it.
  template <int Reach = 1>
  KOKKOS_FORCEINLINE_FUNCTION Cell<std::int64_t> at(std::int64_t i, const Real3& cell) const {
    const auto own = field_for(i);
    return own.at(own.offset(cell));
  }
  template <int Reach = 1>
  KOKKOS_FORCEINLINE_FUNCTION Cell<std::int64_t> at(std::int64_t i, const Real3& cell,
                                                    const DepositTile<N>& tile) const {
    return tile.holds(cell, Reach) ? tile.sums.at(tile.sums.offset(cell)) : at(i, cell);
  }

  GridView<std::int64_t, N> sums;
  DepositWindows* windows;
  std::int64_t share;  // the particles of each thread
  bool tiled;
  TilePlan plan;
};

/// Adds to a value in a field that a `Depositor` gave.
KOKKOS_FORCEINLINE_FUNCTION void deposit(std::int64_t& sum, std::int64_t term) {
  if constexpr (gpu_shapes) {
    Kokkos::atomic_add(&sum, term);
  } else {
    sum += term;
  }
}

/// A field of fixed-point sums over particles.
class Deposits {
 public:
  /// The memory for each component of a cell.
  static int bytes() { return has_windows ? 3 * 8 : 8; }

  /// `tiled` says whether a GPU's teams sum in tiles. A kernel adds to a cell, and to up to `reach`
  /// cells above it along each axis.
  Deposits(const std::string& name, const Domain& domain, const Box& block, const Int3& ghost_width,
           int components, bool tiled, int reach = 1);

  /// Complete once `finish` has been called.
  FieldView<std::int64_t> sums() const { return sums_.view(); }

  void clear() const { sums_.clear(); }
  /// For one kernel over the particles [0, count).
  template <int N>
  Depositor<N> depositor(std::int64_t count) const {
    return {sums().grid<N>(), windows_.get(), share_length(count), tiled_ && plan_.fits(), plan_};
  }
  /// Call it after the last such kernel.
  void finish() const;

 private:
  Field<std::int64_t> sums_;
  std::unique_ptr<DepositWindows> windows_;
  bool tiled_;
  TilePlan plan_;
};

}  // namespace godwit
