#pragma once

#include <cstdint>

#include "godwit/domain/domain.hpp"
#include "godwit/math/exact_math.hpp"

namespace godwit::flow {

/// The fluid's velocity as a formula. It only sets up the grid and the particles; steps
/// interpolate the grid. Of a field from a file, only `peak` is known here.
struct VelocityField {
  enum class Kind : std::uint8_t { taylor_green, abc, rotation, uniform, file };

  GODWIT_INLINE Real3 at(const Real3& position) const {
    using exact::cos_turns;
    using exact::sin_turns;
    // Each runs from 0 to 1 across the domain. Along an axis of one cell, nothing varies.
    const auto across = [&](int d) {
      return domain[d].cells == 1 ? 0.5 : (position[d] - domain[d].lower) / domain[d].length;
    };
    const double x = across(0);
    const double y = across(1);
    const double z = across(2);
    const auto along = [&](int d) { return select(d == 0, x, select(d == 1, y, z)); };
    const double p = along(plane[0]);
    const double q = along(plane[1]);
    const double r = along(3 - plane[0] - plane[1]);
    const auto in_plane = [&](double along_p, double along_q) {
      return per_axis(
          [&](int d) { return select(d == plane[0], along_p, d == plane[1] ? along_q : 0); });
    };
    Real3 shape{1, 1, 1};
    if (kind == Kind::taylor_green && line >= 0) {
      // No vortex fits on a line. It crosses a row of them through their centres, and sees a shear.
      shape = line == 0 ? Real3{0, -cos_turns(x), 0} : Real3{cos_turns(along(line)), 0, 0};
    } else if (kind == Kind::taylor_green) {
      shape = in_plane(sin_turns(p) * cos_turns(q) * cos_turns(r),
                       -cos_turns(p) * sin_turns(q) * cos_turns(r));
    } else if (kind == Kind::abc) {
      shape = {(sin_turns(z) + cos_turns(y)) / 2, (sin_turns(x) + cos_turns(z)) / 2,
               (sin_turns(y) + cos_turns(x)) / 2};
    } else if (kind == Kind::rotation) {
      shape = in_plane(1 - 2 * q, 2 * p - 1);
    }
    return {peak[0] * shape[0], peak[1] * shape[1], peak[2] * shape[2]};
  }

  /// A particle that is not listed starts with the fluid's velocity.
  GODWIT_INLINE Real3 operator()(std::uint64_t /*id*/, const Real3& position) const {
    return at(position);
  }

  Kind kind;
  Real3 peak;  // no component is ever larger in magnitude
  Domain domain;
  std::array<int, 2> plane{0, 1};  // of the vortices: x and y, unless the grid is another plane
  int line = -1;                   // the axis of a grid that has only one
};

}  // namespace godwit::flow
