// Deposits on a GPU. Neighbours in a sorted store add to the same few cells, and atomic additions
// to one address of the device's memory wait for each other. So a team sums its particles' terms in
// a tile in its scratch memory, and adds the tile to the field once.
#pragma once

#include <cstdint>

#include "godwit/device/teams.hpp"
#include "godwit/domain/domain.hpp"
#include "godwit/grid/grid_view.hpp"

namespace godwit {

/// A team's sums for a box of cells.
template <int N>
struct DepositTile {
  /// Whether it has a cell, and the next `reach` along each axis.
  KOKKOS_FORCEINLINE_FUNCTION bool holds(const Real3& cell, int reach = 1) const {
    const auto along = [&](int d) {
      return sums.next[d] == 0 ||
             all(cell[d] >= sums.stored.lower[d], cell[d] + reach < sums.stored.upper[d]);
    };
    return all(along(0), along(1), along(2));
  }

  /// Adds it to the field, after all of the team's threads have made their deposits.
  KOKKOS_FORCEINLINE_FUNCTION void flush(const Team& team,
                                         const GridView<std::int64_t, N>& field) const {
    team.share(N * static_cast<int>(sums.stored.volume()), [&](int k) {
      const std::int64_t sum = sums.values[k];
      if (sum != 0) add_atomically(field[sums.stored.cell(k / N)][k % N], sum);
    });
  }

  GridView<std::int64_t, N> sums;
};

/// Where the teams of a kernel put their tiles. Results do not depend on it, since a particle that
/// is outside its team's tile adds to the field itself.
class TilePlan {
 public:
  /// With a list of leavers it fits in 32 KiB, which every back end allows a team.
  static constexpr int most_words = 13 * 13 * 7 * 3;
  static constexpr std::size_t scratch_bytes = most_words * sizeof(std::int64_t);

  TilePlan(const Domain& domain, const Box& block, const Box& stored, int components);

  /// Whether a tile has room for a cell and its neighbours. With many components it has not.
  bool fits() const { return extents_[axis_] >= std::min(2, stored_.extent(axis_)); }

  /// How many particles a team should take, out of so many in the block.
  int stretch(std::int64_t particles) const;

  /// A tile of zeros round the team's particles, whose positions are `position(i)`. It goes by the
  /// median of a few, since some have strayed or arrived since the last sort.
  template <int N, class Position>
  KOKKOS_FORCEINLINE_FUNCTION DepositTile<N> open(const Team& team,
                                                  const Position& position) const {
    std::array<Int3, samples> cells{};
    unroll<samples>([&](int s) {
      cells[s] = domain_.cell(position(team.first + team.length * (2 * s + 1) / (2 * samples)));
    });
    Box box;
    for_each_axis([&](int d) {
      const int middle = median([&](int s) { return cells[s][d]; });
      const int column = block_.lower[d] + (middle - block_.lower[d]) / sides_[d] * sides_[d];
      const int lower = d == axis_ ? middle - (extents_[d] - 1) / 2 : column - margin;
      const int highest = stored_.upper[d] - extents_[d];
      box.lower[d] = lower < stored_.lower[d] ? stored_.lower[d] : std::min(lower, highest);
      box.upper[d] = box.lower[d] + extents_[d];
    });
    const int words = N * static_cast<int>(box.volume());
    auto* const values = team.scratch<std::int64_t>(words);
    team.share(words, [&](int k) { values[k] = 0; });
    return {{values, box}};
  }

 private:
  static constexpr int samples = 5;
  static constexpr int margin = 2;  // of cells on each side, into which particles may stray

  template <class Value>
  KOKKOS_FORCEINLINE_FUNCTION static int median(const Value& value) {
    int found = 0;
    unroll<samples>([&](int s) {
      int below = 0;
      int above = 0;
      unroll<samples>([&](int other) {
        below += value(other) < value(s) ? 1 : 0;
        above += value(other) > value(s) ? 1 : 0;
      });
      if (below <= samples / 2 && above <= samples / 2) found = value(s);
    });
    return found;
  }

  Domain domain_;
  Box block_;
  Box stored_;
  Int3 sides_;      // of the sort's tiles
  int axis_;        // along which those run
  Int3 extents_{};  // of a team's tile
};

}  // namespace godwit
