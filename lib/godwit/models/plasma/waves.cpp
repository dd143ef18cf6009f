#include "godwit/models/plasma/waves.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>
#include <span>
#include <vector>

namespace godwit::plasma {
namespace {

/// Of the least-squares line.
double slope(std::span<const double> x, std::span<const double> y) {
  const double mean = std::reduce(x.begin(), x.end()) / static_cast<double>(x.size());
  double across = 0;
  double along = 0;
  for (std::size_t i = 0; i < x.size(); ++i) {
    across += (x[i] - mean) * y[i];
    along += (x[i] - mean) * (x[i] - mean);
  }
  return across / along;
}

/// The slope, if both halves have about the same. The rise of a wave out of a node does not.
std::optional<double> steady_slope(std::span<const double> x, std::span<const double> y) {
  const std::size_t half = x.size() / 2;
  if (half < 2) return std::nullopt;
  const double ratio = slope(x.first(half), y.first(half)) / slope(x.last(half), y.last(half));
  return ratio > 2.0 / 3 && ratio < 1.5 ? std::optional(slope(x, y)) : std::nullopt;
}

}  // namespace

std::optional<double> growth_rate(std::span<const double> times, std::span<const double> energies) {
  const auto top = std::max_element(energies.begin(), energies.end());
  std::vector<double> when;
  std::vector<double> logarithms;
  // The first row is left out, since a run may start with no field at all.
  for (auto i = top - energies.begin() - 1; i > 0; --i) {
    if (energies[i] > 1e-3 * *top) continue;
    if (energies[i] < 1e-6 * *top) return steady_slope(when, logarithms);
    if (!when.empty() && energies[i] > energies[i + 1]) break;  // It oscillates.
    when.push_back(times[i]);
    logarithms.push_back(std::log(energies[i]) / 2);
  }
  return std::nullopt;
}

std::optional<Oscillation> oscillation(std::span<const double> times,
                                       std::span<const double> energies) {
  std::vector<double> counts;
  std::vector<double> when;
  std::vector<double> logarithms;
  // A peak rises to twice the trough before it, and is followed by a fall to half. Noise does not.
  double trough = std::numeric_limits<double>::infinity();
  for (std::size_t row = 0, i = 0; row < times.size(); ++row) {
    trough = std::min(trough, energies[row]);
    if (energies[row] > (i == 0 ? 2 * trough : energies[i])) i = row;
    if (i == 0 || energies[row] > energies[i] / 2) continue;
    // The top of the parabola through three rows.
    const double rise = (energies[i] - energies[i - 1]) / (times[i] - times[i - 1]);
    const double fall = (energies[i + 1] - energies[i]) / (times[i + 1] - times[i]);
    const double bend = (fall - rise) / (times[i + 1] - times[i - 1]);
    const double time = (times[i - 1] + times[i]) / 2 - rise / (2 * bend);
    counts.push_back(static_cast<double>(counts.size()));
    when.push_back(time);
    logarithms.push_back(std::log(energies[i] - bend * (time - times[i]) * (time - times[i])));
    trough = energies[row];
    i = 0;
  }
  if (when.size() < 3) return std::nullopt;
  return Oscillation{std::numbers::pi / slope(counts, when), -slope(when, logarithms) / 2};
}

}  // namespace godwit::plasma
