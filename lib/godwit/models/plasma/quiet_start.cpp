#include "godwit/models/plasma/quiet_start.hpp"

#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "godwit/comm/hash.hpp"
#include "godwit/math/exact_math.hpp"

namespace godwit::plasma {
namespace {

/// The medians of `count` equally likely slices of the normal distribution, stretched to its
/// variance.
std::vector<double> normal_quantiles(int count) {
  std::vector<double> quantiles(count);
  double x = 0;
  double squares = 0;
  for (int k = count / 2; k < count; ++k) {
    // Newton's method on P(0 < X < x) = density(x) (x + x^3 / 3 + x^5 / (3 * 5) + ...).
    // Far out, rounding keeps it from settling.
    double change = 1;
    for (int pass = 0; pass < 30 && std::fabs(change) > 1e-7; ++pass, x += change) {
      const double density = (1 - exact::relaxed(x * x / 2)) / std::sqrt(exact::two_pi);
      double series = 0;
      double term = x;
      for (int n = 3; series + term != series; n += 2) {
        series += term;
        term *= x * x / n;
      }
      change = ((k + 0.5) / count - 0.5) / density - series;
    }
    quantiles[count - 1 - k] = -x;
    quantiles[k] = x;
    squares += 2 * x * x;
  }
  for (double& quantile : quantiles) quantile *= squares > 0 ? std::sqrt(count / squares) : 0;
  return quantiles;
}

/// Steps by which each component goes through all the quantiles as the sites go by. Each is the
/// one, of some candidates, with which it is least correlated with the site and the components
/// before.
Int3 quantile_steps(const std::vector<double>& quantiles) {
  const std::int64_t count = std::ssize(quantiles);
  const auto correlation = [&](std::int64_t a, std::int64_t b) {
    double sum = 0;
    for (std::int64_t site = 0; site < count; ++site) {
      sum += quantiles[site * a % count] * quantiles[site * b % count];
    }
    return std::fabs(sum);
  };
  Int3 steps{};
  for (int d = 0; d < 3 && count > 0; ++d) {
    double least = std::numeric_limits<double>::infinity();
    for (int candidate = 0; candidate < 32; ++candidate) {
      auto step = static_cast<int>(hash(d, candidate) % count);
      while (std::gcd(step, count) != 1) ++step;
      double worst = correlation(step, 1);
      for (int before = 0; before < d; ++before) {
        worst = std::max(worst, correlation(step, steps[before]));
      }
      if (worst < least) steps[d] = step;
      least = std::min(least, worst);
    }
  }
  return steps;
}

using Samples = std::vector<double>;  // of a component of the velocity, at each site

/// Of two components whose mean is 0; their correlation, if both have a variance of 1.
double covariance(const Samples& a, const Samples& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0) / static_cast<double>(a.size());
}

/// What is left of a component without its part along each of some uncorrelated others.
Samples without(Samples rest, const std::vector<Samples>& others) {
  for (const Samples& other : others) {
    const double along = covariance(rest, other);
    for (std::size_t site = 0; site < rest.size(); ++site) rest[site] -= along * other[site];
  }
  return rest;
}

/// Three components with no correlation at all. Each is the shuffle of the quantiles, of some
/// candidates, that loses least when it is made orthogonal to those before (Gram-Schmidt).
std::vector<Samples> uncorrelated(Samples quantiles) {
  std::vector<Samples> components;
  std::uint64_t draws = 0;
  while (components.size() < 3) {
    Samples best(quantiles.size());
    for (int candidate = 0; candidate < 64; ++candidate) {
      for (std::size_t k = 1; k < quantiles.size(); ++k) {
        std::swap(quantiles[k], quantiles[hash_id(++draws) % (k + 1)]);
      }
      Samples rest = without(quantiles, components);
      if (covariance(rest, rest) > covariance(best, best)) best = std::move(rest);
    }
    const double deviation = std::sqrt(covariance(best, best));
    for (double& value : best) value /= deviation;
    components.push_back(std::move(best));
  }
  return components;
}

}  // namespace

// Stepping through the quantiles spreads the sites most evenly, where they are many enough.
std::vector<Real3> quiet_velocities(int sites) {
  std::vector<Real3> velocities(sites);
  if (sites < least_quiet_sites) return velocities;
  const Samples quantiles = normal_quantiles(sites);
  std::vector<Samples> components;
  for (const std::int64_t step : quantile_steps(quantiles)) {
    Samples& component = components.emplace_back(sites);
    for (int site = 0; site < sites; ++site) component[site] = quantiles[site * step % sites];
  }
  const auto correlation = [&](int d) {
    return std::fabs(covariance(components[d], components[(d + 1) % 3]));
  };
  if (std::ranges::max(per_axis(correlation)) > 0.005) components = uncorrelated(quantiles);
  for (int site = 0; site < sites; ++site) {
    velocities[site] = per_axis([&](int d) { return components[d][site]; });
  }
  return velocities;
}

}  // namespace godwit::plasma
