// A field as a model's formulas read it. It does not use Kokkos.
#pragma once

#include <array>
#include <cstdint>

#include "godwit/domain/box.hpp"

namespace godwit {

/// A cell of a field: `cell[component]` is a value, and `cell.ahead(axis)` a neighbour.
template <class T>
struct Cell {
  GODWIT_INLINE T& operator[](int component) const { return values[component]; }
  GODWIT_INLINE Cell ahead(int axis, int cells = 1) const {
    return {values + cells * next[axis], next};
  }
  GODWIT_INLINE Cell behind(int axis) const { return ahead(axis, -1); }

  T* values;
  std::array<std::int64_t, 3> next;  // from a cell's values to its neighbour's, along each axis
};

/// A field with `N` components side by side in each cell, and x running fastest. Along an axis on
/// which only one cell is stored, that cell is its own neighbour.
template <class T, int N>
struct GridView {
  GODWIT_INLINE GridView(T* first, const Box& stored_cells) : values(first), stored(stored_cells) {
    std::int64_t stride = N;
    for (int d = 0; d < 3; ++d) {
      next[d] = stored.extent(d) > 1 ? stride : 0;
      stride *= stored.extent(d);
    }
  }

  GODWIT_INLINE Cell<T> operator[](const Int3& cell) const { return at(N * stored.index(cell)); }
  GODWIT_INLINE Cell<T> at(std::int64_t offset) const { return {values + offset, next}; }

  /// The offset of a cell whose indices are whole numbers of type `Real`.
  template <class Real>
  GODWIT_INLINE Whole<Real> offset(const Vector3<Real>& cell) const {
    return nearest_integer(real_offset(cell));
  }
  template <class Real>
  GODWIT_INLINE Real real_offset(const Vector3<Real>& cell) const {
    const auto along = [&](int d) {
      return (cell[d] - static_cast<double>(stored.lower[d])) * static_cast<double>(next[d]);
    };
    return along(0) + along(1) + along(2);
  }

  T* values;
  Box stored;  // the block and its ghosts
  std::array<std::int64_t, 3> next{};
};

}  // namespace godwit
