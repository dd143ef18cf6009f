// The formulas of the md model, for one atom or one pair. In reduced units, a pair at a distance r
// below the cutoff has the energy 4 (r^-12 - r^-6), and a step of velocity Verlet is
//
//   v += dt / 2 f(x),   x += snap(dt v),   v += dt / 2 f(x).
//
// Positions and the box lie on a binary grid, so a periodic image and a difference are exact. Each
// pair's force is rounded to whole quanta, and summed as an integer. So the result depends neither
// on the order of the pairs, nor on which rank finds them, nor on whether they are listed twice.
#pragma once

#include <cmath>
#include <cstdint>

#include "godwit/math/vector3.hpp"

namespace godwit::md {

/// Closer atoms are an error. At this distance a pair has an energy of 1,750, and its terms are
/// still within the range of `quanta`.
inline constexpr double closest_approach = 0.6;
/// An atom must move less than this in a step. Otherwise two that meet head on could pass through
/// each other without ever being too close.
inline constexpr double longest_step = closest_approach;

GODWIT_INLINE bool is_short(const Real3& move) {
  return dot(move, move) < longest_step * longest_step;
}

inline constexpr double quantum = 0x1p-40;
inline constexpr double force_quantum = 48 * quantum;

/// a b + c with one rounding, which is the same on every machine.
template <class Real>
GODWIT_INLINE Real fused(const Real& a, const Real& b, const Real& c) {
  return std::fma(a, b, c);
}

/// The whole number of quanta that is nearest to a b, for a product below 2^11. Adding the constant
/// leaves that number in the low bits.
template <class Real>
GODWIT_INLINE Whole<Real> quanta(const Real& a, const Real& b) {
  constexpr double shift = integer_shift * quantum;
  return std::bit_cast<Whole<Real>>(fused(a, b, Real(shift))) - std::bit_cast<std::int64_t>(shift);
}

template <class Real>
GODWIT_INLINE Real length_squared(const Vector3<Real>& d) {
  return fused(d[2], d[2], fused(d[1], d[1], Real(d[0] * d[0])));
}

/// The terms of one pair, in quanta. All are 0 from the cutoff on.
template <class Real>
class Pair {
 public:
  GODWIT_INLINE Pair(const Real& r2, double cutoff_squared)
      : per_r2_(select(r2 < Real(cutoff_squared), Real(1.0) / r2, Real(0.0))),
        per_r4_(per_r2_ * per_r2_) {}

  /// On an atom that lies `apart` from the other: 48 r^-8 (r^-6 - 1/2) times that vector.
  GODWIT_INLINE Vector3<Whole<Real>> force(const Vector3<Real>& apart) const {
    const Real strength = per_r4_ * per_r4_ * fused(per_r4_, per_r2_, Real(-0.5));
    return {quanta(strength, apart[0]), quanta(strength, apart[1]), quanta(strength, apart[2])};
  }

  /// r^-6, r^-12, and one quantum within the cutoff. Their sums give the energy, the virial and the
  /// number of pairs.
  GODWIT_INLINE Vector3<Whole<Real>> moments() const {
    const Real per_r6 = per_r4_ * per_r2_;
    return {quanta(per_r4_, per_r2_), quanta(per_r6, per_r6),
            quanta(select(per_r2_ > Real(0.0), Real(1.0), Real(0.0)), Real(quantum))};
  }

 private:
  Real per_r2_;
  Real per_r4_;
};

/// The velocity after a force of so many quanta has acted for half a step.
GODWIT_INLINE double kick(double velocity, std::int64_t force, double dt) {
  return velocity + dt * (force_quantum / 2) * static_cast<double>(force);
}

/// The binary grid on which positions lie.
struct PositionGrid {
  /// The nearest point, for a magnitude below 2^51 spacings.
  GODWIT_INLINE double snap(double x) const {
    return (x + integer_shift * spacing) - integer_shift * spacing;
  }

  double spacing;
};

}  // namespace godwit::md
