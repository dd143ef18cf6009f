// Motion against a reflecting wall. Mirroring the end of a step would mirror the force too, which
// gives a particle energy on every bounce. So the step is split at the moment of impact.
#pragma once

#include "godwit/models/flow/physics.hpp"

namespace godwit::flow {

/// A particle along one axis, whose velocity relaxes to `target` with the response time `tau`.
struct Flight {
  /// The exact solution of dv/dt = (target - v) / tau.
  GODWIT_INLINE Flight after(double time) const {
    const double relaxed = exact::relaxed(time / tau);
    return {x + (target * time + (v - target) * (tau * relaxed)), v + (target - v) * relaxed,
            target, tau};
  }

  /// When it reaches a wall that it is beyond after `time`. The acceleration keeps its sign, so
  /// Newton's method converges from one side if it starts where the particle is fastest outwards.
  GODWIT_INLINE double time_of_impact(double wall, double outwards, double time) const {
    double t = (target - v) * outwards > 0 ? time : 0;
    for (int pass = 0; pass < 40; ++pass) {
      const Flight then = after(t);
      if (then.v * outwards <= 0) break;
      const double change = (wall - then.x) / then.v;
      t += change;
      if (fabs(change) <= 1e-9 * time) break;
    }
    return std::clamp(t, 0.0, time);
  }

  double x;
  double v;
  double target;
  double tau;
};

/// The flight after `time`, between the walls of an axis. A tracer stays on the wall that it
/// reaches, and so does a particle whose bounces have become much shorter than a step.
GODWIT_INLINE Flight bounce(Flight flight, const Axis& axis, double time) {
  const auto at_rest = [&](double wall) { return Flight{wall, 0, flight.target, flight.tau}; };
  if (flight.tau == 0) return at_rest(flight.target < 0 ? axis.lower : axis.last);
  constexpr int most_hops = 4;
  double last_wall = 0;
  for (int hops = 0;;) {
    const bool resting = flight.v == 0 && flight.x == (flight.target < 0 ? axis.lower : axis.last);
    const Flight end = resting ? flight : flight.after(time);
    if (axis.contains(end.x) || axis.absorbs(end.x) || axis.lost(end.x)) return end;
    const double outwards = end.x < axis.lower ? -1 : 1;
    const double wall = end.x < axis.lower ? axis.lower : axis.last;
    hops = wall == last_wall ? hops + 1 : 1;
    if (hops > most_hops) return at_rest(wall);
    const double impact = flight.time_of_impact(wall, outwards, time);
    flight.v = -outwards * fabs(flight.after(impact).v);
    flight.x = last_wall = wall;
    time -= impact;
  }
}

/// Mends a step of `drag` from `x0` and `v0` to `x` and `v`, along each axis on which it has ended
/// beyond a reflecting wall.
GODWIT_INLINE void bounce_off_walls(const Domain& domain, const Drag& drag, const Real3& x0,
                                    const Real3& v0, const Real3& u, Real3& x, Real3& v) {
  for (int d = 0; d < 3; ++d) {
    const Axis& axis = domain[d];
    if (!axis.has(Boundary::reflect) || axis.contains(x[d]) || axis.absorbs(x[d])) continue;
    const Flight end = bounce({x0[d], v0[d], u[d] + drag.terminal[d], drag.tau}, axis, drag.time);
    x[d] = end.x;
    v[d] = end.v;
  }
}

}  // namespace godwit::flow
