// Particles whose shape is a B-spline of order n. Its weights S cover n + 1 points along each axis,
// from `Geometry::cell` on. What lies halfway between those points has the weights of order n - 1,
// on n points from the same cell on.
//
// With n = 1 these are the gathers and the current of physics.hpp, which rounds them differently.
#pragma once

#include "godwit/models/plasma/physics.hpp"

namespace godwit::plasma {

/// Along one axis. Those past a shape's last point are 0.
template <class Real>
using Weights = std::array<Real, 4>;

/// For a particle at `Geometry::within` = t. An axis of one cell has one point.
template <int Order, class Real>
GODWIT_INLINE Weights<Real> spline(const Real& t, double varies) {
  const Real zero(0.0);
  const Real s = 1.0 - t;
  if (varies == 0) return {Real(1.0), zero, zero, zero};
  if (Order == 1) return {s, t, zero, zero};
  if (Order == 2) return {s * s * 0.5, s * t + 0.5, t * t * 0.5, zero};
  return {s * s * s * (1.0 / 6), t * t * (t * 0.5 - 1.0) + 2.0 / 3,
          s * s * (s * 0.5 - 1.0) + 2.0 / 3, t * t * t * (1.0 / 6)};
}

template <int Order, class Real>
GODWIT_INLINE Vector3<Weights<Real>> splines(const Geometry& geometry,
                                             const Vector3<Real>& within) {
  return per_axis([&](int d) { return spline<Order>(within[d], geometry.varies[d]); });
}

/// How many points a shape covers along each axis, for a quantity that lies halfway between them
/// along the axes for which `halfway(axis)`.
template <int Order, class Halfway>
GODWIT_INLINE Int3 points(const Geometry& geometry, const Halfway& halfway) {
  return per_axis(
      [&](int d) { return geometry.varies[d] == 0 ? 1 : Order + (halfway(d) ? 0 : 1); });
}

template <int Order>
GODWIT_INLINE Int3 points(const Geometry& geometry) {
  return points<Order>(geometry, [](int) { return false; });
}

/// Calls `body(i)` for i in [0, count). A GPU unrolls it, and so keeps weights in registers.
template <int Order, class Body>
GODWIT_INLINE void for_each_point(int count, const Body& body) {
  body(0);
#if defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__) || defined(__SYCL_DEVICE_ONLY__)
#pragma unroll
#endif
  for (int i = 1; i <= Order; ++i) {
    if (i < count) body(i);
  }
}

/// Calls `body(i, j, k)` for the points of a shape.
template <int Order, class Body>
GODWIT_INLINE void for_each_point(const Int3& count, const Body& body) {
  for_each_point<Order>(count[0], [&](int i) {
    for_each_point<Order>(
        count[1], [&](int j) { for_each_point<Order>(count[2], [&](int k) { body(i, j, k); }); });
  });
}

template <class T>
GODWIT_INLINE Cell<T> at_point(const Cell<T>& lowest, int i, int j, int k) {
  return lowest.ahead(0, i).ahead(1, j).ahead(2, k);
}

/// The sum of `value(i, j, k)` times `weight(axis, point)` for each axis: along x, y and then z.
template <int Order, class Weight, class Value>
GODWIT_INLINE auto interpolate(const Int3& count, const Weight& weight, const Value& value) {
  using Sum = decltype(weight(0, 0) * value(0, 0, 0));
  const auto along = [&](int axis, const auto& term) {
    Sum sum(0.0);
    for_each_point<Order>(count[axis], [&](int i) {
      const Sum product = weight(axis, i) * term(i);
      sum = i == 0 ? product : sum + product;
    });
    return sum;
  };
  const Sum sum = along(2, [&](int k) {
    return along(1, [&](int j) { return along(0, [&](int i) { return value(i, j, k); }); });
  });
  return sum + Sum(0.0);  // Never -0, so that more points of weight 0 would change no bit.
}

/// E or B at a particle, from `value(d, i, j, k)`. Each component of E has the weights of the same
/// component of the current, so that the work done on particles is the energy that E loses.
template <int Order, bool Magnetic, class Real, class Value>
GODWIT_INLINE Vector3<Real> gather(const Geometry& geometry, const Vector3<Real>& within,
                                   const Value& value) {
  const auto whole = splines<Order>(geometry, within);
  const auto half = splines<Order - 1>(geometry, within);
  return per_axis([&](int d) {
    const auto halfway = [&](int axis) { return (axis == d) != Magnetic; };
    return interpolate<Order>(
        points<Order>(geometry, halfway),
        [&](int axis, int i) { return halfway(axis) ? half[axis][i] : whole[axis][i]; },
        [&](int i, int j, int k) { return value(d, i, j, k); });
  });
}

/// A segment's current, by the decomposition of Esirkepov (2001). With <S> the mean of a weight at
/// the two ends, dS its change, and F the current through a plane of edges, J_x is
///
///   F_x (<S_y> <S_z> + dS_y dS_z / 12),    where F_x(i) - F_x(i - 1) = -q dS_x(i) dx / dt.
///
/// So each component is one product over the axes plus another. These are their factors.
template <int Order, class Real>
struct Esirkepov {
  GODWIT_INLINE Esirkepov(const Geometry& geometry, const Segment<Real>& segment,
                          const CurrentUnits& units) {
    const auto from = splines<Order>(geometry, segment.from);
    const auto to = splines<Order>(geometry, segment.to);
    for_each_axis([&](int d) {
      Real lost(0.0);
      unroll<Order + 1>([&](int i) {
        mean[d][i] = (from[d][i] + to[d][i]) * 0.5;
        change[d][i] = to[d][i] - from[d][i];
        lost = lost - change[d][i];
        flux[d][i] = i < Order ? lost * units.per_cell_crossed[d] : Real(0.0);
      });
      if (geometry.varies[d] == 0) flux[d][0] = segment.current[d];
    });
  }

  /// Each is for component d, at point i along an axis.
  GODWIT_INLINE Real main(int d, int axis, int i) const {
    return axis == d ? flux[axis][i] : mean[axis][i];
  }
  GODWIT_INLINE Real correction(int d, int axis, int i) const {
    return axis == d ? flux[axis][i] * (1.0 / 12) : change[axis][i];
  }

  Vector3<std::array<Real, Order + 1>> mean;
  Vector3<std::array<Real, Order + 1>> change;
  Vector3<std::array<Real, Order + 1>> flux;
};

/// The quanta of current at a point, from those two factors as functions of (axis, point).
template <class Main, class Correction>
GODWIT_INLINE auto current_at(int i, int j, int k, const Main& main, const Correction& correction) {
  return nearest_integer(main(0, i) * main(1, j) * main(2, k) +
                         correction(0, i) * correction(1, j) * correction(2, k));
}

/// Calls `add(d, i, j, k, quanta)` with a segment's current on each edge that it reaches.
template <int Order, class Add>
GODWIT_INLINE void share_current(const Geometry& geometry, const Segment<double>& segment,
                                 const CurrentUnits& units, const Add& add) {
  const Esirkepov<Order, double> factors(geometry, segment, units);
  for_each_axis([&](int d) {
    const auto main = [&](int axis, int i) { return factors.main(d, axis, i); };
    const auto correction = [&](int axis, int i) { return factors.correction(d, axis, i); };
    for_each_point<Order>(
        points<Order>(geometry, [&](int axis) { return axis == d; }),
        [&](int i, int j, int k) { add(d, i, j, k, current_at(i, j, k, main, correction)); });
  });
}

/// The quanta of a particle's charge at a point with these weights, for a shape of any order.
template <class Real>
GODWIT_INLINE auto charge_at(const Real& x, const Real& y, const Real& z, double quanta) {
  return nearest_integer(Real(quanta) * (y * z) * x);
}

}  // namespace godwit::plasma
