#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "godwit/comm/tally.hpp"
#include "godwit/math/number.hpp"

namespace godwit {

/// Turns real terms into integers, whose sum is the same in any order.
class FixedPoint {
 public:
  /// For terms of magnitude up to `bound`, of which up to `terms` are added in one 64-bit word.
  /// A `Tally` is wide enough for any number of them.
  explicit FixedPoint(double bound, std::int64_t terms = 1) {
    int exponent = 0;
    std::frexp(bound, &exponent);  // bound < 2^exponent
    exponent = std::max(exponent, -900);
    const int term_bits = std::bit_width(static_cast<std::uint64_t>(terms));
    const int bits = std::min(50, 61 - term_bits);
    // Twice the bound, so that rounding in a term is not taken for an overflow.
    limit_ = std::ldexp(2.0, exponent);
    scale_ = std::ldexp(1.0, bits - exponent);
    quantum_ = 1 / scale_;
  }

  /// For tallies whose whole sum is within the bound. Their terms keep twice as many digits.
  static FixedPoint fine(double bound) {
    FixedPoint scale(bound);
    scale.extra_bits_ = 50;
    return scale;
  }

  /// The nearest whole number of quanta, for a term known to be within the bound.
  template <class Real>
  GODWIT_INLINE Whole<Real> encode(const Real& term) const {
    return nearest_integer(term * scale_);
  }

  GODWIT_INLINE double decode(std::int64_t sum) const {
    return static_cast<double>(sum) * quantum_;
  }

  /// For a sum that may have more terms than were planned for: NaN if it is near to overflow.
  GODWIT_INLINE double decode_or_nan(std::int64_t sum) const {
    const auto quanta = static_cast<double>(sum);
    return fabs(quanta) <= 0x1p61 ? quanta * quantum_ : std::numeric_limits<double>::quiet_NaN();
  }

  /// A term as a tally, whose `max` shows an overflow even after other terms are added.
  GODWIT_INLINE Tally term(double value) const {
    const double magnitude = fabs(value);
    if (!(magnitude < limit_)) return Tally::of(0, limit_);
    const std::int64_t whole = encode(value);
    if (extra_bits_ == 0) return Tally::of(whole, magnitude);
    return Tally{static_cast<std::uint64_t>(whole) << 50, whole >> 14, magnitude} +
           Tally::of(nearest_integer((value * scale_ - static_cast<double>(whole)) * 0x1p50));
  }

  /// Whether any term in the tally was past the bound, or not a number.
  bool overflowed(const Tally& tally) const { return tally.max >= limit_; }
  double decode(const Tally& tally) const {
    return std::ldexp(tally.sum() * quantum_, -extra_bits_);
  }
  double quantum() const { return quantum_; }

 private:
  double limit_;
  double scale_;
  double quantum_;
  int extra_bits_ = 0;
};

}  // namespace godwit
