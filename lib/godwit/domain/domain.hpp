#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>

#include "godwit/domain/box.hpp"

namespace godwit {

/// What an axis does to particles at its ends. The first three hold for both ends; the others name
/// the lower end, then the upper.
enum class Boundary : std::uint8_t { periodic, reflect, absorb, reflect_absorb, absorb_reflect };

/// One direction of the domain: [lower, upper), cut into equal cells.
struct Axis {
  /// Past this many domain lengths, too few digits of a position are left to fold it back.
  static constexpr double max_lengths_away = 0x1p30;

  Axis() = default;
  /// Throws `std::invalid_argument` unless there are cells, and `from` is below `to`.
  Axis(int cell_count, double from, double to, Boundary kind);

  /// Each end is `periodic`, `reflect` or `absorb`.
  GODWIT_INLINE Boundary lower_end() const {
    if (boundary == Boundary::reflect_absorb) return Boundary::reflect;
    return boundary == Boundary::absorb_reflect ? Boundary::absorb : boundary;
  }
  GODWIT_INLINE Boundary upper_end() const {
    if (boundary == Boundary::reflect_absorb) return Boundary::absorb;
    return boundary == Boundary::absorb_reflect ? Boundary::reflect : boundary;
  }
  GODWIT_INLINE bool has(Boundary end) const { return lower_end() == end || upper_end() == end; }

  /// The distance from the lower end, in cells. Ownership, interpolation and deposition all start
  /// from it, so they cannot disagree by a rounding.
  template <class Real>
  GODWIT_INLINE Real coordinate(const Real& x) const {
    return (x - lower) * cells_per_length;
  }

  /// The cell of a position. One outside the domain gets the nearest cell, as does one just below
  /// `upper` that rounds up to it.
  GODWIT_INLINE int cell(double x) const {
    const double along = coordinate(x);
    const double not_below = along > 0 ? along : 0;
    return static_cast<int>(not_below < cells - 1 ? not_below : cells - 1);
  }

  template <class Real>
  GODWIT_INLINE auto contains(const Real& x) const {
    return all(x >= lower, x < upper);
  }

  /// Whether a position is beyond an absorbing end.
  GODWIT_INLINE bool absorbs(double x) const {
    return (x < lower && lower_end() == Boundary::absorb) ||
           (x >= upper && upper_end() == Boundary::absorb);
  }

  /// Whether a position is not a number, or too far out to mean anything.
  template <class Real>
  GODWIT_INLINE auto lost(const Real& x) const {
    return !(fabs(x - lower) <= max_lengths_away * length);
  }

  /// Applies the boundary to a position that a step has moved, over any distance. The position is
  /// then in the domain, unless it is absorbed or lost. Returns the factor, 1 or -1, by which the
  /// velocity along this axis changes.
  template <class Real>
  GODWIT_INLINE Real apply_boundary(Real& x) const {
    x = wrap_once(x);
    return any(!contains(x)) ? fold(x) : Real(1.0);
  }

  /// The usual case of that, which needs no branch: a position less than one period outside.
  template <class Real>
  GODWIT_INLINE Real wrap_once(const Real& x) const {
    return select(x >= upper, x - period, select(x < lower, x + period, x));
  }

  /// The other cases: mirrors, many periods, and sums that round onto the upper end.
  template <class Real>
  GODWIT_INLINE Real fold(Real& x) const {
    if (boundary == Boundary::absorb) return Real(1.0);
    if (has(Boundary::absorb)) return reflect_once(x);
    // An SSE2 vector is rounded through integers, which cannot hold a lost position.
    const Real crossings = floor(select(lost(x), Real(0.0), (x - lower) / length));
    const Real past = (x - lower) - crossings * length;
    const double mirrors = boundary == Boundary::reflect ? 1 : 0;
    const auto reversed = mirrors * (crossings - 2.0 * floor(crossings * 0.5)) > 0.0;
    const Real image = select(reversed, upper - past, lower + past);
    const Real not_below = select(image < lower, Real(lower), image);
    const Real inside = select(image < upper, not_below, Real(mirrors > 0 ? last : lower));
    const auto folds = all(!contains(x), !lost(x));
    x = select(folds, inside, x);
    return select(all(folds, reversed), Real(-1.0), Real(1.0));
  }

  /// With one mirror. The image may lie beyond the other end, which absorbs it.
  template <class Real>
  GODWIT_INLINE Real reflect_once(Real& x) const {
    const bool at_lower = lower_end() == Boundary::reflect;
    const double wall = at_lower ? lower : upper;
    const auto reversed = all(at_lower ? x < lower : x >= upper, !lost(x));
    const Real image = wall - (x - wall);
    x = select(reversed, at_lower ? image : select(image < upper, image, Real(last)), x);
    return select(reversed, Real(-1.0), Real(1.0));
  }

  /// A particle in free flight is absorbed once its straight path, unfolded at any mirror, leaves
  /// this range. It is in lengths from `lower`, and infinite if no end absorbs.
  GODWIT_INLINE std::array<double, 2> surviving_range() const {
    constexpr double endless = std::numeric_limits<double>::infinity();
    if (!has(Boundary::absorb)) return {-endless, endless};
    return {lower_end() == Boundary::reflect ? -1.0 : 0.0,
            upper_end() == Boundary::reflect ? 2.0 : 1.0};
  }

  /// Whether a particle may start at a position: it is not beyond a wall, or too far out to wrap.
  bool admits(double x) const {
    if (boundary == Boundary::periodic) return !lost(x);
    return contains(x) || (upper_end() == Boundary::reflect && x == upper);
  }

  /// The least position in a cell; `upper` for the cell past the last.
  double first_position(int cell_index) const;

  double cell_size() const { return length / cells; }
  /// The widest gap between two neighbouring positions that a double can hold.
  double rounding() const;

  int cells = 1;
  Boundary boundary = Boundary::periodic;
  double lower = 0;
  double upper = 1;
  double last = 0;  // the greatest position in the domain
  double length = 1;
  double period = 0;  // 0 between walls
  double cells_per_length = 1;
};

/// The whole simulation box. Positions in it are global: the same on every rank.
struct Domain {
  GODWIT_INLINE const Axis& operator[](int axis) const { return axes[axis]; }

  GODWIT_INLINE Box box() const {
    return {{0, 0, 0}, {axes[0].cells, axes[1].cells, axes[2].cells}};
  }

  GODWIT_INLINE Int3 cell(const Real3& x) const {
    return {axes[0].cell(x[0]), axes[1].cell(x[1]), axes[2].cell(x[2])};
  }

  template <class Real = double>
  GODWIT_INLINE auto contains(const Vector3<Real>& x) const {
    return all(axes[0].contains(x[0]), axes[1].contains(x[1]), axes[2].contains(x[2]));
  }

  GODWIT_INLINE bool lost(const Real3& x) const {
    return axes[0].lost(x[0]) || axes[1].lost(x[1]) || axes[2].lost(x[2]);
  }

  /// Whether any end of any axis is of this kind.
  GODWIT_INLINE bool has(Boundary end) const {
    return axes[0].has(end) || axes[1].has(end) || axes[2].has(end);
  }

  double cell_volume() const {
    return axes[0].cell_size() * axes[1].cell_size() * axes[2].cell_size();
  }

  double volume() const { return axes[0].length * axes[1].length * axes[2].length; }

  std::array<Axis, 3> axes;
};

/// The positions whose cells lie in a block. It agrees with `Domain::cell` to the last bit, and
/// tests a position with six comparisons.
struct BlockBounds {
  BlockBounds(const Domain& domain, const Box& block);

  template <class Real = double>
  GODWIT_INLINE auto contains(const Vector3<Real>& x) const {
    return all(x[0] >= lower[0], x[0] < upper[0], x[1] >= lower[1], x[1] < upper[1],
               x[2] >= lower[2], x[2] < upper[2]);
  }

  Real3 lower{};
  Real3 upper{};
};

}  // namespace godwit
