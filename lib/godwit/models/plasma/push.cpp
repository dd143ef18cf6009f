#include "godwit/models/plasma/push.hpp"

#include "godwit/models/drivers.hpp"

#ifndef GODWIT_GPU_SHAPES
#include "godwit/models/cpu/plasma.hpp"
#endif

namespace godwit::plasma {

Lorentz lorentz(const State& state, const Population& species, double time) {
  return {Geometry(state.domain), grid_of(state, electric_field), grid_of(state, magnetic_field),
          species.charge / species.mass * time / 2};
}

Pusher::Pusher(const Parameters& plasma, State& state)
    : plasma_(&plasma),
      state_(&state),
      scale_(plasma.current_scale()),
      deposits_("current", state.domain, state.block, plasma.ghost_width(), 3,
                state.tiled_deposits) {}

void Pusher::push(bool feels_fields) {
  const double dt = plasma_->dt;
  state_->phases("push", [&] { deposits_.clear(); });
  for (std::size_t s = 0; s < plasma_->species.size(); ++s) {
    const Population& species = plasma_->species[s];
    Particles& particles = state_->species[s];
    const Lorentz force = lorentz(*state_, species, dt);
    const double charge = species.charge * species.weight();
    const CurrentUnits units{
        per_axis([&](int d) { return charge * state_->domain[d].cell_size() / dt; }),
        per_axis([&](int d) { return charge * (1 - force.geometry.varies[d]); })};
    const PushAndDeposit mover{force,  feels_fields, deposits_.depositor<3>(particles.size()),
                               scale_, dt,           units};
    state_->push_and_send(particles, mover);
  }
  state_->send_last_leavers();
  state_->phases("push", [&] { deposits_.finish(); });
}

void Pusher::deposit_charge() {
  deposits_.clear();
  for (std::size_t s = 0; s < plasma_->species.size(); ++s) {
    const Particles& particles = state_->species[s];
    const Population& species = plasma_->species[s];
    driver::for_each_particle(
        "plasma: deposit charge", particles,
        DepositCharge{Geometry(state_->domain), deposits_.depositor<3>(particles.size()), scale_,
                      species.charge * species.weight()});
  }
  deposits_.finish();
}

}  // namespace godwit::plasma
