#pragma once

#include <cstdint>
#include <stdexcept>

#include "godwit/particles/router.hpp"

namespace godwit {

/// Positions that kernels read: any View of doubles with the indices (particle, axis) converts to
/// it. It does not keep the View alive.
class PositionList {
 public:
  template <VectorView View>
  PositionList(const View& view) : PositionList(StridedArray(view)) {}

  /// Throws `std::invalid_argument` unless there are so many, and an `int` can number them.
  void require(std::int64_t count) const {
    if (count < 0 || count > size_ || (count > 0 && axes_ != 3)) {
      throw std::invalid_argument("a View of positions is too short, or does not have 3 columns");
    }
    if (count > most) throw std::invalid_argument("a rank has over 2e9 particles and ghosts");
  }

  KOKKOS_FORCEINLINE_FUNCTION Real3 operator[](std::int64_t i) const {
    const double* x = data_ + i * next_particle_;
    return {x[0], x[next_axis_], x[2 * next_axis_]};
  }

 private:
  static constexpr std::int64_t most = 2'000'000'000;

  explicit PositionList(const StridedArray& array)
      : data_(reinterpret_cast<const double*>(array.data)),
        size_(array.extents[0]),
        axes_(array.extents[1]),
        next_particle_(array.strides[0]),
        next_axis_(array.strides[1]) {}

  const double* data_;
  std::int64_t size_;
  std::int64_t axes_;
  std::int64_t next_particle_;
  std::int64_t next_axis_;
};

/// A box in space, with its faces.
struct Region {
  KOKKOS_FORCEINLINE_FUNCTION static Region at(const Real3& x) { return {x, x}; }

  /// The least region that also holds a point.
  KOKKOS_FORCEINLINE_FUNCTION Region with(const Real3& x) const {
    return {per_axis([&](int d) { return x[d] < lower[d] ? x[d] : lower[d]; }),
            per_axis([&](int d) { return x[d] > upper[d] ? x[d] : upper[d]; })};
  }

  KOKKOS_FORCEINLINE_FUNCTION Region shifted(const Real3& shift) const {
    return {plus(lower, 1, shift), plus(upper, 1, shift)};
  }

  /// The square of the least distance between a point of this region and one of the other.
  KOKKOS_FORCEINLINE_FUNCTION double gap_squared(const Region& other) const {
    const Real3 gap = per_axis([&](int d) {
      const double below = lower[d] - other.upper[d];
      const double above = other.lower[d] - upper[d];
      const double larger = below > above ? below : above;
      return larger > 0 ? larger : 0.0;
    });
    return dot(gap, gap);
  }

  Real3 lower;
  Real3 upper;
};

}  // namespace godwit
