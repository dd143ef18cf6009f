#pragma once

#include <cstdint>

#include "godwit/domain/domain.hpp"
#include "godwit/math/fixed_point.hpp"
#include "godwit/particles/particles.hpp"

namespace godwit {

/// An order of a block's cells: tile by tile (see `tile_sides`), and within a tile with x running
/// fastest.
class Tiling {
 public:
  Tiling(const Box& block, int reach);

  /// One more than the greatest place. The last tiles may reach past the block.
  std::int64_t places() const { return places_; }

  KOKKOS_FORCEINLINE_FUNCTION std::int64_t place(const Int3& cell) const {
    // In doubles, since a division of integers is not vectorised.
    const auto part = [&](int d) {
      const double along = cell[d] - lower_[d];
      return along * next_cell_[d] + portable::floor((along + 0.5) * per_side_[d]) * next_tile_[d];
    };
    return nearest_integer(part(0) + part(1) + part(2));
  }

 private:
  Int3 lower_;
  Real3 per_side_{};
  Real3 next_cell_{};  // the places from a cell to the next along each axis
  Real3 next_tile_{};  // and how many more if that is in another tile
  std::int64_t places_ = 1;
};

/// Puts particles in the order of their cells' tiling, so that gathers and deposits stay in cache.
/// Results never depend on the order.
class Sorter {
 public:
  static constexpr int bytes_per_cell = 8;
  static constexpr int bytes_per_particle = 16;

  /// `reach` is how many cells past the lowest a particle touches along an axis.
  Sorter(const Domain& domain, const Box& block, int reach = 1);

  /// Every particle must be in the block.
  void sort(std::span<Particles> species);
  /// A part of that. It is public since nvcc allows no kernel in a private function.
  void sort_one(Particles& particles);

 private:
  Domain domain_;
  Tiling tiling_;
  Buffer<std::int64_t> next_;    // per cell: where its next particle goes
  Buffer<std::int64_t> source_;  // per particle: where it comes from
  Buffer<double> column_;
};

}  // namespace godwit
