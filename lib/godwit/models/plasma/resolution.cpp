#include "godwit/models/plasma/resolution.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "godwit/math/exact_math.hpp"
#include "godwit/models/plasma/quiet_start.hpp"

namespace godwit::plasma {
namespace {

/// A quantity is resolved if it is this many times the smallest change that it can make.
constexpr double enough_quanta = 100;

/// The charge of all species, whatever their signs, and what the background leaves uncancelled.
double charge_bound(const Parameters& p) {
  return p.sum([](const Population& s) { return std::fabs(s.charge) * s.density; }) +
         std::fabs(p.background + p.mean_charge());
}

/// Far more than the energy at the start, of which a perturbation's field is the last part.
double energy_bound(const Parameters& p) {
  const double charge = charge_bound(p);
  double length = 0;
  for (const Axis& axis : p.domain.axes)
    length = std::max(length, axis.cells > 1 ? axis.length : 0);
  // Without the rest mass, which may be huge to hold ions still, and would round all else away.
  const double matter = p.sum([](const Population& s) {
    const double u = std::sqrt(dot(s.drift, s.drift)) + 10 * s.thermal_speed();
    return s.density * s.mass * u * u / (std::sqrt(1 + u * u) + 1);
  });
  return 1e3 * p.domain.cell_volume() * static_cast<double>(p.domain.box().volume()) *
         (matter + dot(p.electric_field, p.electric_field) +
          dot(p.magnetic_field, p.magnetic_field) + dot(p.wave_field, p.wave_field) +
          charge * length * charge * length + p.uneven_e * p.uneven_e + p.uneven_b * p.uneven_b);
}

/// About the energy at the start, without that of the uniform magnetic field.
double free_energy(const Parameters& p) {
  const double matter = p.sum([](const Population& s) {
    const double u = s.speed();
    return s.density * s.mass * u * u / (std::sqrt(1 + u * u) + 1);
  });
  const double waves = dot(p.wave_field, p.wave_field) + std::pow(p.perturbation_field(), 2);
  return (matter + dot(p.electric_field, p.electric_field) / 2 + waves / 4) *
         p.domain.cell_volume() * static_cast<double>(p.domain.box().volume());
}

/// About how fast a species moves, by itself or as the initial electric field swings it.
double typical_speed(const Parameters& p, const Population& s) {
  const double field = std::sqrt(dot(p.electric_field, p.electric_field)) +
                       std::sqrt(dot(p.wave_field, p.wave_field)) + p.perturbation_field();
  const double swing =
      s.charge == 0 ? 0 : std::fabs(s.charge) / s.mass * field / p.plasma_frequency;
  return std::min(1.0, s.speed() + swing);
}

/// The species with the most current decides the fields. The others may be mere test particles.
std::optional<StartFault> find_unresolved_motion(const Parameters& p) {
  const auto current = [&](const Population& s) {
    return std::fabs(s.charge) * s.density * typical_speed(p, s);
  };
  const auto carrier = std::ranges::max_element(p.species, {}, current);
  if (carrier == p.species.end() || current(*carrier) == 0) return std::nullopt;
  const std::string key = "plasma.species." + carrier->name;
  const double quantum = p.current_scale().quantum();
  if (const double each = current(*carrier) / carrier->per_cell; each < enough_quanta * quantum) {
    return StartFault{
        key,
        fmt::format("a particle's current, about {:.1g}, is lost in the precision of the sums, "
                    "{:.1g}, which the densest species sets; raise this density or amplitude",
                    each, quantum)};
  }
  const double move = typical_speed(p, *carrier) * p.dt;
  for (int d = 0; d < 3; ++d) {
    const Axis& axis = p.domain[d];
    if (axis.cells == 1 || move >= enough_quanta * axis.rounding()) continue;
    return StartFault{
        key,
        fmt::format("a particle moves about {:.1g} in a step, which is lost in the precision of "
                    "{}, {:.1g}; move domain.lower to the origin, or raise the amplitude or dt",
                    move, "xyz"[d], axis.rounding())};
  }
  return std::nullopt;
}

}  // namespace

FixedPoint energy_scale(const Parameters& plasma) { return FixedPoint::fine(energy_bound(plasma)); }

double least_energy(const Parameters& plasma) {
  const auto terms = static_cast<double>(plasma.count + plasma.domain.box().volume());
  return enough_quanta * terms * energy_scale(plasma).decode(Tally::of(1));
}

double charge_unit(const Parameters& p) {
  double unit = charge_bound(p);
  for (int d = 0; d < 3; ++d) {
    if (p.domain[d].cells == 1) continue;
    for (const Real3& field :
         {p.electric_field, p.magnetic_field, p.wave_field, Real3{p.uneven_e, p.uneven_b, 0}}) {
      unit += std::sqrt(dot(field, field)) * p.domain[d].cells_per_length;
    }
  }
  return unit > 0 ? unit : 1;
}

// What is rounded: each term of a current, a position, and a value of E.
double gauss_rounding(const Parameters& p, double field) {
  const double per_cell = p.sum([](const Population& s) { return s.per_cell; });
  double rounding = 32 * per_cell * p.current_scale().quantum() / charge_unit(p);
  for (const Axis& axis : p.domain.axes) {
    if (axis.cells == 1) continue;
    const double furthest = std::max(std::fabs(axis.lower), std::fabs(axis.upper));
    rounding += 16 * std::numeric_limits<double>::epsilon() * axis.cells_per_length *
                (furthest + field / charge_unit(p));
  }
  return rounding;
}

double ballast_energy(const Parameters& plasma) {
  // A charged plasma drifts through a background at rest, and one across B gives its energy up.
  const double charge = plasma.sum([](const Population& s) { return s.charge * s.density; });
  if (plasma.species.empty() || charge != 0 || !plasma.uniform) return 0;
  const double mass = plasma.sum([](const Population& s) { return s.mass * s.density; });
  Real3 drift{};
  for (const Population& s : plasma.species)
    drift = plus(drift, s.mass * s.density / mass, s.drift);
  const Real3 b = plasma.magnetic_field;
  const double u2 = b == Real3{} ? dot(drift, drift) : std::pow(dot(drift, b), 2) / dot(b, b);
  const double lightest = std::ranges::min(plasma.species, {}, &Population::mass).mass;
  const double ballast =
      plasma.sum([&](const Population& s) { return (s.mass - lightest) * s.density; });
  return ballast * u2 / (std::sqrt(1 + u2) + 1) * plasma.domain.volume();
}

std::optional<StartFault> find_start_fault(const Parameters& plasma) {
  for (const Population& s : plasma.species) {
    if (!s.quiet || s.thermal_speed() == 0 || s.per_cell >= least_quiet_sites) continue;
    return StartFault{
        "plasma.species." + s.name + ".per_cell",
        fmt::format(
            "must be {} or more for a quiet start to have its temperature in every direction",
            least_quiet_sites)};
  }
  if (auto fault = find_unresolved_motion(plasma)) return fault;
  if (const double energy = free_energy(plasma); energy > 0 && energy < least_energy(plasma)) {
    return StartFault{"plasma",
                      fmt::format("its energy, about {:.1g}, is lost in the precision of the "
                                  "sums, which need {:.1g}; raise the amplitudes",
                                  energy, least_energy(plasma))};
  }
  return std::nullopt;
}

std::string cause_of_heating(const Parameters& plasma) {
  std::string causes;
  double largest_cell = 0;
  for (const Axis& axis : plasma.domain.axes) {
    if (axis.cells > 1) largest_cell = std::max(largest_cell, axis.cell_size());
  }
  const double screening = plasma.sum([](const Population& s) {
    if (s.thermal_speed() == 0) return 0.0;
    return s.density * s.charge * s.charge / (s.mass * s.thermal_speed() * s.thermal_speed());
  });
  if (const double lengths = largest_cell * std::sqrt(screening); lengths > 2) {
    causes += fmt::format(
        "a cell is {:.3g} Debye lengths, and should be about one "
        "(domain.cell_size); ",
        lengths);
  }
  const Real3 k = plasma.wave_vector();
  const double wave = plasma.wave_field == Real3{} ? 0 : exact::two_pi * std::sqrt(dot(k, k));
  if (const double angle = plasma.dt * std::hypot(plasma.highest_frequency, wave); angle > 0.25) {
    causes += fmt::format(
        "a step is {:.3g} radians of the fastest oscillation, and should be 0.2 "
        "or less (time.dt); ",
        angle);
  }
  return causes + "more particles in a cell (per_cell) and a shorter time.dt always help";
}

}  // namespace godwit::plasma
