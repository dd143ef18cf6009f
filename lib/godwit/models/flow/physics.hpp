// The flow model's discrete equations, each for one particle or one cell. The fluid's velocity u
// and temperature T are held at the centres of cells.
#pragma once

#include "godwit/domain/domain.hpp"
#include "godwit/grid/grid_view.hpp"
#include "godwit/math/exact_math.hpp"

namespace godwit::flow {

/// The eight cell centres round a position. A corner (i, j, k) of them, with each index 0 or 1, has
/// the trilinear weight
///
///   w = (i ? a : 1 - a) (j ? b : 1 - b) (k ? c : 1 - c),    where (a, b, c) is `above`.
///
/// With ghosts `n` cells wide, the position may be less than `n - 1/2` cells outside the block.
template <class Real>
struct Stencil {
  GODWIT_INLINE Stencil(const Domain& domain, const Vector3<Real>& x) {
    for_each_axis([&](int d) {
      const Real from_centre = domain[d].coordinate(x[d]) - 0.5;
      lowest[d] = floor(from_centre);
      above[d] = from_centre - lowest[d];
    });
  }

  Vector3<Real> lowest;  // the cell of corner (0, 0, 0)
  Vector3<Real> above;
};

template <class T>
GODWIT_INLINE Cell<T> corner(const Cell<T>& lowest, int i, int j, int k) {
  return lowest.ahead(0, i).ahead(1, j).ahead(2, k);
}

/// f(x) = sum(w f(corner)), where `value(i, j, k)` is f at a corner.
template <class Value>
GODWIT_INLINE auto interpolate(const Real3& above, const Value& value) {
  const auto along_x = [&](int j, int k) { return mix(value(0, j, k), value(1, j, k), above[0]); };
  const auto along_y = [&](int k) { return mix(along_x(0, k), along_x(1, k), above[1]); };
  return mix(along_y(0), along_y(1), above[2]);
}

/// One of the three factors of w.
template <class Real>
GODWIT_INLINE Real weight(const Vector3<Real>& above, int axis, int side) {
  return side == 0 ? 1.0 - above[axis] : above[axis];
}

/// The factors that the two corners of a row along x have in common.
template <class Real>
GODWIT_INLINE Real row_weight(const Vector3<Real>& above, int j, int k) {
  return weight(above, 2, k) * weight(above, 1, j);
}

/// w times an amount: what a particle deposits on a corner.
GODWIT_INLINE double share(const Real3& above, int i, int j, int k, double amount) {
  return row_weight(above, j, k) * (weight(above, 0, i) * amount);
}

/// Stokes drag and gravity, dv/dt = (u - v) / tau + g, solved exactly over a time t in which u is
/// constant. It is stable for any tau, and with tau = 0 it moves a tracer. With the target velocity
/// s = u + tau g, and r = 1 - exp(-t / tau):
///
///   x' = x + s t + (v - s) tau r,    v' = s + (v - s) (1 - r)
struct Drag {
  Drag(double response_time, const Real3& gravity, double duration)
      : tau(response_time),
        time(duration),
        relaxed(tau > 0 ? exact::relaxed(time / tau) : 1),
        coasting(tau * relaxed),
        terminal{tau * gravity[0], tau * gravity[1], tau * gravity[2]} {}

  template <class Real>
  GODWIT_INLINE void advance(Vector3<Real>& x, Vector3<Real>& v, const Vector3<Real>& u) const {
    for_each_axis([&](int d) {
      const Real target = u[d] + terminal[d];
      const Real slip = v[d] - target;
      x[d] = x[d] + (target * time + slip * coasting);
      v[d] = target + slip * (1 - relaxed);
    });
  }

  double tau;
  double time;
  double relaxed;   // r
  double coasting;  // tau r
  Real3 terminal;   // tau g
};

/// A particle's side of the heat exchange:  Tp' = Tp + alpha (T'(x) - Tp)
template <class Real>
GODWIT_INLINE Real warm_particle(const Real& own, const Real& fluid, double alpha) {
  return mix(own, fluid, alpha);
}

/// Explicit diffusion on seven points:  T* = T + sum over axes of rate (T(-) - 2 T + T(+)), where
/// `rate` is kappa dt / h^2.
GODWIT_INLINE double diffuse(const Cell<double>& t, const Real3& rate) {
  const auto inflow = [&](int d) { return (t.behind(d)[0] - t[0]) + (t.ahead(d)[0] - t[0]); };
  return t[0] + (rate[0] * inflow(0) + rate[1] * inflow(1) + rate[2] * inflow(2));
}

/// The fluid's side of the heat exchange:  T' = T* + coupling sum(w (Tp - T')), from the sums of w
/// and of w Tp. Solved for T', it cannot overshoot however many particles crowd into a cell.
GODWIT_INLINE double warm_fluid(double diffused, double weight, double heat, double coupling) {
  return (diffused + coupling * heat) / (1 + coupling * weight);
}

}  // namespace godwit::flow
