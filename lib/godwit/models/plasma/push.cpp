#include "godwit/models/plasma/push.hpp"

#include "godwit/models/drivers.hpp"

#ifndef GODWIT_GPU_SHAPES
#include "godwit/models/cpu/plasma.hpp"
#endif

namespace godwit::plasma {
namespace {

template <int Order>
void retrace(const Particles& particles, const PushAndDeposit<Order>& mover) {
  const Columns columns = particles.columns();
  for_each_share(
      Exec(), "plasma: retrace the current", 0, particles.size(),
      KOKKOS_LAMBDA(std::int64_t first, std::int64_t last) {
        for (std::int64_t i = first; i < last; ++i) mover(columns, i, columns.position(i));
      });
}

}  // namespace

Pusher::Pusher(const Parameters& plasma, State& state)
    : plasma_(&plasma),
      state_(&state),
      scale_(plasma.current_scale()),
      deposits_("current", state.domain, state.block, plasma.ghost_width(), 3, state.tiled_deposits,
                /*reach=*/plasma.shape) {
  if (has_crowded_grid(plasma))
    crowded_grid_.emplace(state.domain, state.block, plasma.ghost_width());
  if (has_cpu_grid(plasma)) cpu_grid_.emplace(state.domain, state.block, plasma.ghost_width());
}

void Pusher::push(bool feels_fields) {
  State& state = *state_;
  state.phases("push", [&] {
    deposits_.clear();
    if (crowded_grid_)
      crowded_grid_->start(grid_of(state, electric_field), grid_of(state, magnetic_field));
    if (cpu_grid_) cpu_grid_->start(grid_of(state, electric_field), grid_of(state, magnetic_field));
  });
  for (std::size_t s = 0; s < plasma_->species.size(); ++s) {
    with_order(plasma_->shape, [&](auto order) { push_species<order()>(s, feels_fields); });
  }
  state.send_last_leavers();
  state.phases("push", [&] {
    deposits_.finish();
    if (crowded_grid_) crowded_grid_->finish(sums().grid<3>());
    if (cpu_grid_) cpu_grid_->finish(sums().grid<3>());
  });
}

template <int Order>
void Pusher::push_species(std::size_t index, bool feels_fields) {
  const double dt = plasma_->dt;
  const Population& species = plasma_->species[index];
  Particles& particles = state_->species[index];
  const Lorentz<Order> force = lorentz<Order>(*state_, species, dt);
  const CurrentUnits units(force.geometry, species.charge * species.weight(), dt, scale_);
  const PushAndDeposit<Order> mover{force, feels_fields, deposits_.depositor<3>(particles.size()),
                                    dt, units};
#ifdef GODWIT_GPU_SHAPES
  state_->push_and_send(particles, mover);
#else
  if constexpr (Order == 1) {
    if (crowded_grid_) {
      const cpu::CrowdedPush crowded{mover, crowded_grid_->fields(),
                                     crowded_grid_->sums(particles.size())};
      state_->push_and_send(particles, crowded);
      return;
    }
  }
  state_->push_and_send(particles, cpu::PlasmaPush<Order>(mover, cpu_grid_, particles.size()));
#endif
}

void Pusher::deposit_charge() {
  deposits_.clear();
  for (std::size_t s = 0; s < plasma_->species.size(); ++s) {
    const Particles& particles = state_->species[s];
    const Population& species = plasma_->species[s];
    const double quanta = species.charge * species.weight() / scale_.quantum();
    with_order(plasma_->shape, [&](auto order) {
      driver::for_each_particle(
          "plasma: deposit charge", particles,
          DepositCharge<order()>{Geometry(state_->domain), deposits_.depositor<3>(particles.size()),
                                 quanta});
    });
  }
  deposits_.finish();
}

void Pusher::retrace_current() {
  const double dt = -plasma_->dt;  // Paths and time are both reversed, so the current is not.
  deposits_.clear();
  for (std::size_t s = 0; s < plasma_->species.size(); ++s) {
    const Particles& particles = state_->species[s];
    const Population& species = plasma_->species[s];
    const CurrentUnits units(Geometry(state_->domain), species.charge * species.weight(), dt,
                             scale_);
    with_order(plasma_->shape, [&](auto order) {
      retrace(particles,
              PushAndDeposit<order()>{lorentz<order()>(*state_, species, dt), false,
                                      deposits_.depositor<3>(particles.size()), dt, units});
    });
  }
  deposits_.finish();
}

void kick(const Parameters& plasma, const State& state, std::size_t species, double time) {
  with_order(plasma.shape, [&](auto order) {
    driver::for_each_particle("plasma: advance u", state.species[species],
                              lorentz<order()>(state, plasma.species[species], time));
  });
}

}  // namespace godwit::plasma
