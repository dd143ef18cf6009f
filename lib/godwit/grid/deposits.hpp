#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "godwit/grid/deposit_tile.hpp"
#include "godwit/grid/field.hpp"

namespace godwit {

/// Lets a kernel over particles add to a field of `Deposits` that has `N` components. A GPU adds
/// atomically, to a team's tile where it can. On a CPU an atomic addition costs many plain ones, so
/// each thread has a copy of the field.
template <int N>
struct Depositor {
  /// The field to which the thread that has particle `i` adds.
  KOKKOS_FORCEINLINE_FUNCTION GridView<std::int64_t, N> field_for(std::int64_t i) const {
    GridView<std::int64_t, N> field = sums;
    if (!one_thread && !gpu_shapes && i >= share) {
      field.values = copies + (i / share - 1) * N * sums.stored.volume();
    }
    return field;
  }

  /// The sums of a cell, whose indices are whole numbers, and of up to `Reach` above it.
  template <int Reach = 1>
  KOKKOS_FORCEINLINE_FUNCTION Cell<std::int64_t> at(std::int64_t i, const Real3& cell) const {
    return field_for(i).at(sums.offset(cell));
  }
  template <int Reach = 1>
  KOKKOS_FORCEINLINE_FUNCTION Cell<std::int64_t> at(std::int64_t i, const Real3& cell,
                                                    const DepositTile<N>& tile) const {
    return tile.holds(cell, Reach) ? tile.sums.at(tile.sums.offset(cell)) : at(i, cell);
  }

  GridView<std::int64_t, N> sums;
  std::int64_t* copies;  // for the threads after the first
  std::int64_t share;    // the particles of each thread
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
  static int bytes() { return 8 * cpu_threads(); }

  /// `tiled` says whether a GPU's teams sum in tiles.
  Deposits(const std::string& name, const Domain& domain, const Box& block, const Int3& ghost_width,
           int components, bool tiled);

  /// Complete once `finish` has been called.
  FieldView<std::int64_t> sums() const { return sums_.view(); }

  void clear() const { sums_.clear(); }
  /// For one kernel over the particles [0, count).
  template <int N>
  Depositor<N> depositor(std::int64_t count) const {
    return {sums().grid<N>(), copies_.view().values.data(), share_length(count),
            tiled_ && plan_.fits(), plan_};
  }
  /// Call it after the last such kernel.
  void finish() const;

 private:
  Field<std::int64_t> sums_;
  Field<std::int64_t> copies_;  // one after another; all 0, except from a kernel until `finish`
  bool tiled_;
  TilePlan plan_;
};

}  // namespace godwit
