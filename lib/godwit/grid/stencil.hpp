#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <utility>

#include "godwit/device/fixed_point.hpp"
#include "godwit/domain/domain.hpp"
#include "godwit/grid/field.hpp"

namespace godwit {

/// The eight cell centres around a position, with their trilinear weights. Interpolation and
/// deposition share it, so a particle gives to the cells exactly as it takes from them.
///
/// With ghosts `w` cells wide, the position may be less than `w - 1/2` cells outside the block.
class Stencil {
 public:
  /// For fields whose stored cells are `stored`.
  KOKKOS_FORCEINLINE_FUNCTION Stencil(const Domain& domain, const Box& stored, const Real3& x)
      : row_(stored.extent(0)), plane_(row_ * stored.extent(1)) {
    Int3 corner{};
    for (int d = 0; d < 3; ++d) {
      const double from_centre = domain[d].coordinate(x[d]) - 0.5;
      const double whole = portable::floor(from_centre);
      corner[d] = static_cast<int>(whole);
      above_[d] = from_centre - whole;
    }
    first_ = stored.index(corner);
  }

  /// Every component of a field that has `Components` of them.
  template <int Components>
  KOKKOS_FORCEINLINE_FUNCTION std::array<double, Components> interpolate(
      const FieldView<double>& field) const {
    return interpolate(field, std::make_integer_sequence<int, Components>());
  }

  /// Shares `amounts` among the cells, in fixed point. Other threads may do so at the same time.
  template <int Components>
  KOKKOS_FORCEINLINE_FUNCTION void deposit(const FieldView<std::int64_t>& field,
                                           const std::array<double, Components>& amounts,
                                           const FixedPoint& scale) const {
    for (int k = 0; k < 2; ++k) {
      for (int j = 0; j < 2; ++j) {
        const double across = weight(2, k) * weight(1, j);
        const std::int64_t at = (first_ + k * plane_ + j * row_) * Components;
        for (int i = 0; i < 2; ++i) {
          for (int c = 0; c < Components; ++c) {
            fetch_add(field.values[at + std::int64_t{i} * Components + c],
                      scale.encode(across * (weight(0, i) * amounts[c])));
          }
        }
      }
    }
  }

 private:
  // An expansion, since a loop here would keep the loop over particles from being vectorised.
  template <int... Component>
  KOKKOS_FORCEINLINE_FUNCTION std::array<double, sizeof...(Component)> interpolate(
      const FieldView<double>& field, std::integer_sequence<int, Component...> /*all*/) const {
    return {interpolate(field.values.subspan(Component), sizeof...(Component))...};
  }

  KOKKOS_FORCEINLINE_FUNCTION double interpolate(std::span<const double> values, int step) const {
    const auto along_x = [&](std::int64_t cell) {
      return mix(values[cell * step], values[(cell + 1) * step], above_[0]);
    };
    const auto along_y = [&](std::int64_t cell) {
      return mix(along_x(cell), along_x(cell + row_), above_[1]);
    };
    return mix(along_y(first_), along_y(first_ + plane_), above_[2]);
  }

  KOKKOS_FORCEINLINE_FUNCTION double weight(int axis, int side) const {
    return side == 0 ? 1 - above_[axis] : above_[axis];
  }

  std::int64_t row_;
  std::int64_t plane_;
  std::int64_t first_ = 0;  // the lowest corner's index
  Real3 above_{};           // the weight of the upper cell, per axis
};

}  // namespace godwit
