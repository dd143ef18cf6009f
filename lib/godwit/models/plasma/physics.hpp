// The plasma model's discrete equations, each for one particle or one cell.
//
// On the Yee grid, charge lies on a cell's lowest corner. Each component of E and J lies in the
// middle of the edge that runs that way from the corner, and each component of B in the middle of
// the face that it crosses there. Along an axis of one cell nothing varies. At the start of a step
// x, E and B are at time t, and the proper velocity u = gamma v is at t - dt / 2.
//
// The gathers and the current here are those of linear shapes. shapes.hpp has the higher orders.
#pragma once

#include <array>

#include "godwit/domain/domain.hpp"
#include "godwit/grid/grid_view.hpp"
#include "godwit/math/fixed_point.hpp"

namespace godwit::plasma {

/// Where positions lie among the cells.
struct Geometry {
  explicit Geometry(const Domain& whole)
      : domain(whole), varies(per_axis([&](int d) { return whole[d].cells > 1 ? 1.0 : 0.0; })) {}

  /// The lowest cell that a particle's shape touches. For a linear shape, that is `Domain::cell`
  /// without the conversion to integers.
  template <int Order = 1, class Real>
  GODWIT_INLINE Vector3<Real> cell(const Vector3<Real>& x) const {
    return per_axis([&](int d) {
      const Real below = floor(coordinate<Order>(d, x[d]));
      const Real last(domain[d].cells - (Order < 3 ? 1.0 : 2.0));
      return select(below < last, below, last);
    });
  }

  /// A position as seen from a cell. It runs from 0 to 1 while that is the particle's `cell`.
  template <int Order = 1, class Real>
  GODWIT_INLINE Vector3<Real> within(const Vector3<Real>& cell, const Vector3<Real>& x) const {
    return per_axis([&](int d) { return (coordinate<Order>(d, x[d]) - cell[d]) * varies[d]; });
  }

  /// Each order adds half a cell to a shape on either side.
  template <int Order, class Real>
  GODWIT_INLINE Real coordinate(int d, const Real& x) const {
    return Order == 1 ? domain[d].coordinate(x) : domain[d].coordinate(x) - (Order - 1) / 2.0;
  }

  Domain domain;
  Real3 varies;  // 1, or 0 on an axis of one cell
};

/// Component d on edge k of a cell's four along d. Bit 0 of k is the side along the next axis, and
/// bit 1 that along the axis after it.
template <class T>
GODWIT_INLINE T& on_edge(const Cell<T>& cell, int d, int k) {
  return cell.ahead((d + 1) % 3, k % 2).ahead((d + 2) % 3, k / 2)[d];
}

/// Component d on the lower or the upper of a cell's two faces across d.
template <class T>
GODWIT_INLINE T& on_face(const Cell<T>& cell, int d, int k) {
  return cell.ahead(d, k)[d];
}

/// E at a particle, from `edge(d, k)`. Each component is linear across its edges and constant along
/// them, as a particle's current is, so that the work done on particles is the energy that E loses.
template <class Real, class Edge>
GODWIT_INLINE Vector3<Real> gather_electric(const Vector3<Real>& within, const Edge& edge) {
  return per_axis([&](int d) {
    const Real p = within[(d + 1) % 3];
    return mix(mix(edge(d, 0), edge(d, 1), p), mix(edge(d, 2), edge(d, 3), p), within[(d + 2) % 3]);
  });
}

/// B at a particle, from `face(d, k)`. Each component is linear between its two faces.
template <class Real, class Face>
GODWIT_INLINE Vector3<Real> gather_magnetic(const Vector3<Real>& within, const Face& face) {
  return per_axis([&](int d) { return mix(face(d, 0), face(d, 1), within[d]); });
}

template <class Real>
GODWIT_INLINE Real lorentz_factor(const Vector3<Real>& u) {
  return sqrt(1.0 + dot(u, u));
}

/// v = u / gamma
template <class Real>
GODWIT_INLINE Vector3<Real> velocity(const Vector3<Real>& u) {
  const Real per_gamma = 1.0 / lorentz_factor(u);
  return per_axis([&](int d) { return u[d] * per_gamma; });
}

/// du/dt = (q / m) (E + v x B) over one step, by the scheme of Boris. With h = q dt / 2m:
///
///   u1 = u + h E,    t = h B / gamma(u1),    u2 = u1 + 2 (u1 + u1 x t) x t / (1 + t^2),    u' = u2
///   + h E
template <class Real>
struct Boris {
  /// The first half, which a CPU runs in a loop of its own.
  GODWIT_INLINE static Boris start(const Vector3<Real>& u, const Vector3<Real>& e, double h) {
    const Vector3<Real> before = plus(u, Real(h), e);
    return {before, h / lorentz_factor(before)};
  }

  GODWIT_INLINE Vector3<Real> finish(const Vector3<Real>& e, const Vector3<Real>& b,
                                     double h) const {
    const Vector3<Real> halfway = plus(before, turn, cross(before, b));
    const Real rest = 2.0 * turn / (1.0 + turn * turn * dot(b, b));
    return plus(plus(before, rest, cross(halfway, b)), Real(h), e);
  }

  Vector3<Real> before;  // u1
  Real turn;             // h / gamma(u1)
};

template <class Real>
GODWIT_INLINE Vector3<Real> boris(const Vector3<Real>& u, const Vector3<Real>& e,
                                  const Vector3<Real>& b, double h) {
  return Boris<Real>::start(u, e, h).finish(e, b, h);
}

/// m (gamma - 1) at the time of the fields. Half of E's kick brings u there; B's changes no speed.
template <class Real>
GODWIT_INLINE Real kinetic_energy(const Vector3<Real>& u, const Vector3<Real>& e, double h,
                                  double mass) {
  const Vector3<Real> now = plus(u, Real(h), e);
  return mass * dot(now, now) / (lorentz_factor(now) + 1.0);
}

/// A straight part of a particle's path within one cell, and its current as a mean over the step
/// and the cell.
template <class Real>
struct Segment {
  Vector3<Real> from;
  Vector3<Real> to;
  Vector3<Real> current;
};

/// What turns a species' motion into current, counted in the quanta of the fixed-point sums.
struct CurrentUnits {
  /// `charge` is the density of one particle's charge, spread over a cell.
  CurrentUnits(const Geometry& geometry, double charge, double dt, const FixedPoint& scale) {
    for (int d = 0; d < 3; ++d) {
      per_cell_crossed[d] = charge * geometry.domain[d].cell_size() / dt / scale.quantum();
      per_flat_speed[d] = charge * (1 - geometry.varies[d]) / scale.quantum();
    }
  }

  Real3 per_cell_crossed;  // the current of a particle that crosses a whole cell in the step
  Real3 per_flat_speed;    // its charge density on an axis of one cell, and otherwise 0
};

/// A path that leaves its cell is taken to bend on the cell's border, and so has two segments: the
/// zigzag scheme of Umeda and others (2003). Both ends are given as seen from the first cell.
template <class Real>
struct Zigzag {
  GODWIT_INLINE Zigzag(const Vector3<Real>& from, const Vector3<Real>& to, const Vector3<Real>& v,
                       const CurrentUnits& units) {
    // Whatever the velocity is, even NaN, the second cell touches the first.
    const auto on_exit = [&](int d, double upwards, double downwards, const Real& otherwise) {
      return select(to[d] > 1.0, Real(upwards), select(to[d] < 0.0, Real(downwards), otherwise));
    };
    const auto stays = [&](int d) { return all(!(to[d] > 1.0), !(to[d] < 0.0)); };
    bends = !all(stays(0), stays(1), stays(2));
    hop = per_axis([&](int d) { return on_exit(d, 1, -1, Real(0.0)); });
    const Vector3<Real> bend = per_axis(
        [&](int d) { return on_exit(d, 1, 0, select(bends, (from[d] + to[d]) * 0.5, to[d])); });
    // Along an axis of one cell a particle is always at 0, but carries a current all the same.
    const auto current = [&](const Vector3<Real>& begin, const Vector3<Real>& end,
                             const Real& part) {
      return per_axis([&](int d) {
        return units.per_flat_speed[d] == 0 ? (end[d] - begin[d]) * units.per_cell_crossed[d]
                                            : v[d] * part * units.per_flat_speed[d];
      });
    };
    first = {from, bend, current(from, bend, select(bends, Real(0.5), Real(1.0)))};
    second = {plus(bend, Real(-1.0), hop), plus(to, Real(-1.0), hop), current(bend, to, Real(0.5))};
  }

  decltype(Real() < Real()) bends;
  Vector3<Real> hop;  // from the first cell to the second
  Segment<Real> first;
  Segment<Real> second;  // only if it bends
};

/// Calls `add(d, k, quanta)` with a segment's current on each of its cell's twelve edges
/// (Villasenor and Buneman, 1992). Its divergence is just what the corners' charges lose. With p
/// and q the distances from the lowest edge, and <> the mean along the segment, the edges' weights
/// are:
///
///   <(1 - p) (1 - q)>,    <p (1 - q)>,    <(1 - p) q>,    <p q>
template <class Real, class Add>
GODWIT_INLINE void share_current(const Segment<Real>& segment, const Add& add) {
  const Vector3<Real>& from = segment.from;
  const Vector3<Real>& to = segment.to;
  for_each_axis([&](int d) {
    const int p = (d + 1) % 3;
    const int q = (d + 2) % 3;
    const Real mean_p = (from[p] + to[p]) * 0.5;
    const Real mean_q = (from[q] + to[q]) * 0.5;
    const Real mean_pq = mean_p * mean_q + (to[p] - from[p]) * (to[q] - from[q]) * (1.0 / 12);
    const Whole<Real> far_p = nearest_integer(segment.current[d] * mean_p);
    const Whole<Real> far_q = nearest_integer(segment.current[d] * mean_q);
    const Whole<Real> far_both = nearest_integer(segment.current[d] * mean_pq);
    add(d, 0, nearest_integer(segment.current[d]) - far_p - far_q + far_both);
    add(d, 1, far_p - far_both);
    add(d, 2, far_q - far_both);
    add(d, 3, far_both);
  });
}

/// The derivative of a component along an axis, half a cell ahead (Side = 1) or behind (-1).
template <int Side>
GODWIT_INLINE double derivative(const Domain& domain, const Cell<double>& f, int component,
                                int axis) {
  return (f.ahead(axis, Side)[component] - f[component]) * (Side * domain[axis].cells_per_length);
}

template <int Side>
GODWIT_INLINE double curl(const Domain& domain, const Cell<double>& f, int d) {
  const int p = (d + 1) % 3;
  const int q = (d + 2) % 3;
  return derivative<Side>(domain, f, q, p) - derivative<Side>(domain, f, p, q);
}

GODWIT_INLINE double divergence(const Domain& domain, const Cell<double>& e) {
  return derivative<-1>(domain, e, 0, 0) + derivative<-1>(domain, e, 1, 1) +
         derivative<-1>(domain, e, 2, 2);
}

/// B' = B - time curl E
GODWIT_INLINE void faraday(const Domain& domain, const Cell<double>& b, const Cell<double>& e,
                           double time) {
  for_each_axis([&](int d) { b[d] -= time * curl<+1>(domain, e, d); });
}

/// E' = E + time (curl B - J)
GODWIT_INLINE void ampere(const Domain& domain, const Cell<double>& e, const Cell<double>& b,
                          const Real3& j, double time) {
  for_each_axis([&](int d) { e[d] += time * (curl<-1>(domain, b, d) - j[d]); });
}

}  // namespace godwit::plasma
