#include "godwit/models/source.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace godwit {
namespace {

constexpr std::int64_t max_particles = 1'000'000'000'000'000;
constexpr std::uint64_t position_stream = 0;

Placement uniform_placement(const Domain& domain, std::uint64_t seed) {
  Placement placement{Placement::Shape::uniform, {}, {}, domain, Random(seed, position_stream)};
  for (int d = 0; d < 3; ++d) {
    placement.origin[d] = domain[d].lower;
    placement.spread[d] = domain[d].length;
    if (domain[d].boundary == Boundary::absorb) {
      placement.folding.axes[d].boundary = Boundary::reflect;
    }
  }
  return placement;
}

void require_inside(const Section& section, std::string_view key, const Domain& domain, int d,
                    double x) {
  if (x < domain[d].lower || x > domain[d].upper) {
    section.refuse(key, fmt::format("{} = {} is outside the domain, which goes from {} to {}",
                                    "xyz"[d], x, domain[d].lower, domain[d].upper));
  }
}

/// The fraction of a clump that lies in [from, to) along an axis, once its tails are folded in.
double gaussian_fraction(const Axis& axis, double centre, double sigma, double from, double to) {
  if (sigma > 2 * axis.length) return (to - from) / axis.length;
  const auto below = [&](double x) {
    return sigma > 0 ? std::erfc((centre - x) / (sigma * std::numbers::sqrt2)) / 2
                     : static_cast<double>(centre < x);
  };
  const int images = 1 + static_cast<int>(5 * sigma / axis.length);
  double fraction = 0;
  for (int image = -images; image <= images; ++image) {
    const double shift = image * axis.length;
    const double mirror = axis.lower + axis.upper + shift;
    fraction += axis.boundary == Boundary::periodic || image % 2 == 0
                    ? below(to + shift) - below(from + shift)
                    : below(mirror - from) - below(mirror - to);
  }
  return fraction;
}

double box_fraction(double lower, double side, double from, double to) {
  if (side == 0) return static_cast<double>(from <= lower && lower < to);
  return std::max(0.0, std::min(to, lower + side) - std::max(from, lower)) / side;
}

}  // namespace

Source::Source(const ModelInput& input)
    : domain_(input.domain), placement_(uniform_placement(input.domain, input.seed)) {
  const Section particles = input.config.section(
      "particles", {"count", "list", "distribution", "lower", "upper", "center", "sigma"});
  if (particles.one_of({"count", "list"}) == "list") {
    read_list(particles);
  } else {
    count_ = particles.integer("count", {0, max_particles});
    read_distribution(particles);
  }
}

void Source::read_list(const Section& particles) {
  for (const Section& item : particles.items("list", {"position", "velocity"})) {
    const Motion motion{item.reals("position", Sign::any),
                        item.reals("velocity", Sign::any, Real3{})};
    for (int d = 0; d < 3; ++d) {
      const double x = motion.position[d];
      if (domain_[d].boundary != Boundary::periodic || domain_[d].lost(x)) {
        require_inside(item, "position", domain_, d, x);
      }
      if (domain_[d].boundary == Boundary::absorb && x == domain_[d].upper) {
        item.refuse("position", "is on an upper absorbing wall, which is outside the domain");
      }
    }
    list_.push_back(motion);
  }
  count_ = std::ssize(list_);
}

void Source::read_distribution(const Section& particles) {
  using Shape = Placement::Shape;
  placement_.shape =
      static_cast<Shape>(particles.choice("distribution", {"uniform", "box", "gaussian"}, 0));
  if (placement_.shape == Shape::box) {
    const Real3 lower = particles.reals("lower", Sign::any);
    const Real3 upper = particles.reals("upper", Sign::any);
    for (int d = 0; d < 3; ++d) {
      require_inside(particles, "lower", domain_, d, lower[d]);
      require_inside(particles, "upper", domain_, d, upper[d]);
      if (upper[d] < lower[d]) particles.refuse("upper", "must not be below particles.lower");
      placement_.origin[d] = lower[d];
      placement_.spread[d] = upper[d] - lower[d];
    }
  } else if (placement_.shape == Shape::gaussian) {
    const auto middle = [&](int d) { return domain_[d].lower + domain_[d].length / 2; };
    placement_.origin =
        particles.reals("center", Sign::any, Real3{middle(0), middle(1), middle(2)});
    placement_.spread = particles.reals("sigma", Sign::not_negative);
    for (int d = 0; d < 3; ++d) {
      require_inside(particles, "center", domain_, d, placement_.origin[d]);
      if (placement_.spread[d] > 1e6 * domain_[d].length) {
        particles.refuse("sigma", "must be at most a million times the domain's length");
      }
    }
  }
}

double Source::expected_in(const Box& block) const {
  auto expected = static_cast<double>(count_);
  for (int d = 0; d < 3; ++d) {
    const Axis& axis = domain_[d];
    const double from = axis.lower + block.lower[d] * axis.cell_size();
    const double to = axis.lower + block.upper[d] * axis.cell_size();
    const double origin = placement_.origin[d];
    expected *= placement_.shape == Placement::Shape::gaussian
                    ? gaussian_fraction(axis, origin, placement_.spread[d], from, to)
                    : box_fraction(origin, placement_.spread[d], from, to);
  }
  return expected;
}

Real3 Source::listed_speeds() const {
  Real3 speeds{};
  for (const Motion& motion : list_) {
    for (int d = 0; d < 3; ++d) speeds[d] = std::max(speeds[d], std::fabs(motion.velocity[d]));
  }
  return speeds;
}

}  // namespace godwit
