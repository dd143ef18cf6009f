#include "godwit/models/plasma/profile.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "godwit/config/section.hpp"
#include "godwit/math/exact_math.hpp"

namespace godwit::plasma {
namespace {

double exact_tanh(double s) {
  const double relaxed = exact::relaxed(2 * std::fabs(s));
  return std::copysign(relaxed / (2 - relaxed), s);
}

/// Linear between the points, and constant beyond the first and the last.
double interpolate(const std::vector<std::array<double, 2>>& points, double x) {
  const auto above = std::ranges::upper_bound(points, x, {}, [](const auto& p) { return p[0]; });
  if (above == points.begin()) return points.front()[1];
  if (above == points.end()) return points.back()[1];
  const auto [x0, y0] = *(above - 1);
  const auto [x1, y1] = *above;
  return y0 + (y1 - y0) * ((x - x0) / (x1 - x0));
}

Profile read_profile(const Section& section, const Axis& axis, bool of_density) {
  if (axis.cells == 1) section.refuse("", "nothing varies along an axis of one cell");
  Profile profile;
  profile.shape =
      static_cast<Profile::Shape>(section.choice("shape", {"gaussian", "sech2", "tanh", "table"}));
  if (of_density && profile.shape == Profile::Shape::tanh) {
    section.refuse("shape", "tanh would make a density negative; use a table or a region");
  }
  if (profile.shape != Profile::Shape::table) {
    profile.center = section.real("center", Sign::any, axis.lower + axis.length / 2);
    profile.width = section.real("width", Sign::positive);
    if (profile.width < 1e-100 || profile.width > 1e100) {
      section.refuse("width", "must be from 1e-100 to 1e100");
    }
    return profile;
  }
  for (const Section& point : section.items("points", {"at", "value"})) {
    const double x = point.real("at", Sign::any);
    const double value = point.real("value", of_density ? Sign::not_negative : Sign::any);
    if (std::fabs(x) > 1e100) point.refuse("at", "must be at most 1e100 in magnitude");
    if (!profile.points.empty() && x <= profile.points.back()[0]) {
      point.refuse("at", "must be above that of the point before");
    }
    if (std::fabs(value) > 1) point.refuse("value", "is a part of the peak, and must be at most 1");
    profile.points.push_back({x, value});
  }
  if (profile.points.size() < 2) section.refuse("points", "needs two or more");
  return profile;
}

}  // namespace

double Profile::operator()(double x) const {
  const double s = (x - center) / width;
  switch (shape) {
    case Shape::gaussian:
      return 1 - exact::relaxed(s * s / 2);
    case Shape::sech2:
      return 1 - exact_tanh(s) * exact_tanh(s);
    case Shape::tanh:
      return exact_tanh(s);
    case Shape::table:
      return interpolate(points, x);
    default:
      return 1;
  }
}

std::array<double, 2> Profile::support() const {
  constexpr double endless = std::numeric_limits<double>::infinity();
  if (shape == Shape::gaussian) return {center - 8 * width, center + 8 * width};
  if (shape == Shape::sech2) return {center - 16 * width, center + 16 * width};
  if (shape != Shape::table) return {-endless, endless};
  return {points.front()[1] == 0 ? points.front()[0] : -endless,
          points.back()[1] == 0 ? points.back()[0] : endless};
}

Profiles read_profiles(const Section& section, const Domain& domain, bool of_density) {
  const Names axes{"x", "y", "z"};
  Profiles profiles;
  if (!section.has("profile")) return profiles;
  const Section all = section.section("profile", axes);
  for (int d = 0; d < 3; ++d) {
    if (!all.has(axes[d])) continue;
    profiles[d] = read_profile(all.section(axes[d], {"shape", "center", "width", "points"}),
                               domain[d], of_density);
  }
  return profiles;
}

}  // namespace godwit::plasma
