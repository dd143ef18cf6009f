#include "godwit/models/plasma/budget.hpp"

#include "godwit/comm/reduction.hpp"
#include "godwit/models/plasma/energy.hpp"
#include "godwit/models/plasma/resolution.hpp"

namespace godwit::plasma {

Budget::Budget(const Parameters& plasma)
    : plasma_(&plasma),
      scale_(energy_scale(plasma)),
      least_energy_(least_energy(plasma)),
      initial_correction_(plasma.uniform ? initial_leapfrog_correction(plasma) : 0) {}

std::vector<std::string> Budget::totals() const {
  if (plasma_->uniform) return {"initial_energy"};
  return {"initial_energy", "initial_free_energy", "absorbed_energy"};
}

void Budget::open(State& state) const {
  std::ranges::fill(state.totals, Tally{});
  const Energies first = energies(state);
  state.totals[initial_total] = first.total();
  if (!plasma_->uniform) state.totals[initial_free_total] = free_energy(state, first);
}

Energies Budget::energies(const State& state, std::span<Tally> of_species) const {
  Energies sums{field_energy(state, electric_field, {}, scale_),
                field_energy(state, magnetic_field, {}, scale_),
                {}};
  for (std::size_t s = 0; s < plasma_->species.size(); ++s) {
    const Tally energy = particle_energy(*plasma_, state, s, scale_);
    sums.kinetic += energy;
    if (!of_species.empty()) of_species[s] = energy;
  }
  return sums;
}

Tally Budget::free_energy(const State& state, const Energies& energies) const {
  return energies.electric + energies.kinetic +
         field_energy(state, magnetic_field, plasma_->magnetic_field, scale_) +
         leapfrog_correction(*plasma_, state, scale_) +
         (plasma_->uniform ? Tally{} : state.totals[absorbed_total]);
}

Tally Budget::initial_free_energy(const State& state) const {
  if (!plasma_->uniform) return state.totals[initial_free_total];
  return state.totals[initial_total] + less_uniform_energy(state, plasma_->magnetic_field, scale_);
}

// A config's own limit is on `energy_drift`, which is relative to the total energy.
Check Budget::check(double free, double initial_free) const {
  const Parameters& p = *plasma_;
  initial_free += initial_correction_;
  const double uniform = dot(p.magnetic_field, p.magnetic_field) / 2 * p.domain.volume();
  const double whole =
      std::max(initial_free + (allowed_drift_ ? uniform : -ballast_energy(p)), least_energy_);
  Check check{"energy", free == initial_free ? 0 : std::fabs(free - initial_free) / whole,
              allowed_drift_.value_or(0.05)};
  if (!check.passed()) check.likely_cause = cause_of_heating(p);
  return check;
}

std::optional<double> Budget::drift(const State& state) const {
  const auto sums = all_reduce(state.comm, {state.totals[initial_total], initial_free_energy(state),
                                            free_energy(state, energies(state))});
  const double before = scale_.decode(sums[0]) + initial_correction_;
  const double change = scale_.decode(sums[2]) - (scale_.decode(sums[1]) + initial_correction_);
  return before > 0 ? std::optional(change / before) : std::nullopt;
}

}  // namespace godwit::plasma
