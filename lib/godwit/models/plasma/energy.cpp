#include "godwit/models/plasma/energy.hpp"

#include "godwit/models/drivers.hpp"

#ifndef GODWIT_GPU_SHAPES
#include "godwit/models/cpu/plasma.hpp"
#endif

namespace godwit::plasma {
namespace {

Real3 unit(const Real3& v) { return v == Real3{} ? v : plus({}, 1 / std::sqrt(dot(v, v)), v); }

/// A particle's part of the leapfrog's correction.
template <int Order>
struct KickEnergy {
  KOKKOS_FORCEINLINE_FUNCTION double operator()(const Columns& particles, std::int64_t i) const {
    const Real3 e = force.electric_at(particles.position(i));
    return -mass / 2 * force.half_kick * force.half_kick * dot(e, e);
  }

  Lorentz<Order> force;
  double mass;  // of all that a particle stands for
};

Tally kick_energy(const Parameters& plasma, const State& state, const FixedPoint& scale) {
  Tally sum;
  for (std::size_t s = 0; s < plasma.species.size(); ++s) {
    const Population& species = plasma.species[s];
    const double mass = species.mass * species.weight() * state.domain.cell_volume();
    sum += with_order(plasma.shape, [&](auto order) {
      return driver::sum_particles(
          "plasma: sum the kicks' energy", state.species[s], scale,
          KickEnergy<order()>{lorentz<order()>(state, species, plasma.dt), mass});
    });
  }
  return sum;
}

/// The mean velocity of the charge that is perturbed.
Real3 pattern_velocity(const Parameters& plasma) {
  const auto weight = [](const Population& s) {
    return std::fabs(s.charge * s.density * s.perturbation);
  };
  const double total = plasma.sum(weight);
  Real3 mean{};
  for (const Population& s : plasma.species) {
    if (total > 0) mean = plus(mean, weight(s) / total / lorentz_factor(s.drift), s.drift);
  }
  return mean;
}

}  // namespace

Tally field_energy(const State& state, int field, const Real3& uniform, const FixedPoint& scale) {
  const auto values = state.fields[field].view();
  const double volume = state.domain.cell_volume();
  return tally_cells(
      "plasma: sum field energy", state.block, KOKKOS_LAMBDA(const Int3& cell) {
        const Real3 rest = per_axis([&](int d) { return values(cell, d) - uniform[d]; });
        return scale.term(volume / 2 * dot(rest, rest));
      });
}

Tally less_uniform_energy(const State& state, const Real3& uniform, const FixedPoint& scale) {
  Tally term = scale.term(-state.domain.cell_volume() / 2 * dot(uniform, uniform));
  Tally sum;
  for (std::int64_t cells = state.block.volume(); cells > 0; cells /= 2, term = term + term) {
    if (cells % 2 != 0) sum += term;
  }
  return sum;
}

Tally leapfrog_correction(const Parameters& plasma, const State& state, const FixedPoint& scale) {
  const Domain domain = state.domain;
  const auto e = state.fields[electric_field].view().grid<3>();
  const double factor = -plasma.dt * plasma.dt / 8 * state.domain.cell_volume();
  const double frequency_squared =
      plasma.uniform ? plasma.plasma_frequency * plasma.plasma_frequency : 0;
  const Tally of_cells = tally_cells(
      "plasma: sum curl E squared", state.block, KOKKOS_LAMBDA(const Int3& cell) {
        const Real3 curl_e = per_axis([&](int d) { return curl<+1>(domain, e[cell], d); });
        const Real3 here = per_axis([&](int d) { return e[cell][d]; });
        return scale.term(factor * (dot(curl_e, curl_e) + frequency_squared * dot(here, here)));
      });
  return plasma.uniform ? of_cells : of_cells + kick_energy(plasma, state, scale);
}

double initial_leapfrog_correction(const Parameters& plasma) {
  const Real3 k = per_axis([&](int d) {
    const Axis& axis = plasma.domain[d];
    return 2 * exact::sin_turns(0.5 * plasma.mode[d] / axis.cells) / axis.cell_size();
  });
  const double wave =
      dot(plasma.wave_field, plasma.wave_field) / 2;  // A sine squared has a mean of 1/2.
  const double electric = wave + std::pow(plasma.perturbation_field(), 2) / 2 +
                          dot(plasma.electric_field, plasma.electric_field);
  return -plasma.dt * plasma.dt / 8 * plasma.domain.volume() *
         (dot(k, k) * wave + std::pow(plasma.plasma_frequency, 2) * electric);
}

Tally particle_energy(const Parameters& plasma, const State& state, std::size_t species,
                      const FixedPoint& scale) {
  const Population& population = plasma.species[species];
  const double mass = population.mass * population.weight() * state.domain.cell_volume();
  return with_order(plasma.shape, [&](auto order) {
    return driver::sum_particles(
        "plasma: sum kinetic energy", state.species[species], scale,
        KineticEnergy<order()>{lorentz<order()>(state, population, plasma.dt), mass});
  });
}

Tally wave_amplitude(const Parameters& plasma, const State& state, const FixedPoint& scale) {
  const Real3 k = plasma.wave_vector();
  const bool longitudinal = plasma.wave_field == Real3{} || plasma.perturbation_field() > 0;
  const Real3 direction = plus(unit(plasma.wave_field), longitudinal ? 1 : 0, unit(k));
  const Real3 turns_per_cell = per_axis([&](int d) { return k[d] * plasma.domain[d].cell_size(); });
  const double moved =
      dot(k, pattern_velocity(plasma)) * plasma.dt * static_cast<double>(state.step);
  // Each component lies half a cell along its own axis from the cell's corner.
  const Real3 in_phase =
      per_axis([&](int d) { return direction[d] * exact::cos_turns(turns_per_cell[d] / 2); });
  const Real3 ahead =
      per_axis([&](int d) { return direction[d] * exact::sin_turns(turns_per_cell[d] / 2); });
  const auto e = state.fields[electric_field].view();
  return tally_cells(
      "plasma: project on the wave", state.block, KOKKOS_LAMBDA(const Int3& cell) {
        const double turns =
            dot(turns_per_cell, per_axis([&](int d) { return 1.0 * cell[d]; })) - moved;
        const Real3 field{e(cell, 0), e(cell, 1), e(cell, 2)};
        return scale.term(dot(field, in_phase) * exact::sin_turns(turns) +
                          dot(field, ahead) * exact::cos_turns(turns));
      });
}

}  // namespace godwit::plasma
