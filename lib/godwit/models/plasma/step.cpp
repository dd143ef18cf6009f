#include "godwit/models/plasma/step.hpp"

#include <limits>

#include "godwit/models/drivers.hpp"

#ifndef GODWIT_GPU_SHAPES
#include "godwit/models/cpu/plasma.hpp"
#endif

namespace godwit::plasma {
namespace {

GridView<double, 3> grid_of(const State& state, int field) {
  return state.fields[field].view().grid<3>();
}

/// For a box of cells, or several. It reads E in those cells, and one cell above.
template <class Cells>
void advance_b(const State& state, const Cells& cells, double time) {
  const Domain domain = state.domain;
  const auto e = grid_of(state, electric_field);
  const auto b = grid_of(state, magnetic_field);
  for_each_cell(
      "plasma: advance B", cells,
      KOKKOS_LAMBDA(const Int3& cell) { faraday(domain, b[cell], e[cell], time); });
}

/// It reads the summed currents in the block, and B from one cell below.
void advance_e(const State& state, const Deposits& deposits, const FixedPoint& scale, double time) {
  const Domain domain = state.domain;
  const auto e = grid_of(state, electric_field);
  const auto b = grid_of(state, magnetic_field);
  const auto sums = deposits.sums().grid<3>();
  for_each_cell(
      "plasma: advance E", state.block, KOKKOS_LAMBDA(const Int3& cell) {
        const Real3 current = per_axis([&](int d) { return scale.decode_or_nan(sums[cell][d]); });
        ampere(domain, e[cell], b[cell], current, time);
      });
}

}  // namespace

void Step::operator()() {
  const Exec exec;
  State& state = *state_;
  Phases& phase = state.phases;
  const double dt = plasma_->dt;

  // u goes to t + dt / 2 and x to t + dt, which gives the current at t + dt / 2.
  push(/*feels_fields=*/true);
  phase("ghost sum", [&] { deposit_halo_.start_sum(exec); });
  // B goes to t + dt / 2.
  phase("advance B", [&] { advance_b(state, b_cells_, dt / 2); });
  state.finish_migration();
  phase("ghost sum", [&] { deposit_halo_.finish_sum(exec); });
  // E goes to t + dt.
  phase("advance E", [&] { advance_e(state, deposits_, scale_, dt); });
  // B goes to t + dt: in the interior while E's ghosts travel, and then on the rim.
  phase("ghost fill", [&] { electric_halo_.start_fill(exec); });
  phase("advance B", [&] { advance_b(state, interior_b_cells_, dt / 2); });
  phase("sort", [&] {
    // The sorter knows only the old block, which a rebalancing step's particles have left.
    if (state.step % plasma_->sort_every == 0 && !state.rebalancing()) sorter_.sort(state.species);
  });
  phase("ghost fill", [&] { electric_halo_.finish_fill(exec); });
  phase("advance B", [&] { advance_b(state, b_cells_.without(interior_b_cells_), dt / 2); });
}

void Step::push(bool feels_fields) {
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

void Step::coast() {
  push(/*feels_fields=*/false);
  state_->finish_migration();
  deposit_halo_.start_sum(Exec());
  deposit_halo_.finish_sum(Exec());
  advance_e(*state_, deposits_, scale_, plasma_->dt);
}

double Step::gauss_error() {
  const Domain domain = state_->domain;
  deposits_.clear();
  for (std::size_t s = 0; s < plasma_->species.size(); ++s) {
    const Particles& particles = state_->species[s];
    const Population& species = plasma_->species[s];
    driver::for_each_particle(
        "plasma: deposit charge", particles,
        DepositCharge{Geometry(domain), deposits_.depositor<3>(particles.size()), scale_,
                      species.charge * species.weight()});
  }
  deposits_.finish();
  deposit_halo_.start_sum(Exec());
  deposit_halo_.finish_sum(Exec());

  const double background = -plasma_->sum([](const Population& s) { return s.charge * s.density; });
  const auto charges = deposits_.sums().grid<3>();
  const auto e = grid_of(*state_, electric_field);
  const FixedPoint scale = scale_;
  const auto error_at = KOKKOS_LAMBDA(const Int3& cell) {
    const double error =
        fabs(divergence(domain, e[cell]) - (scale.decode(charges[cell][0]) + background));
    return Tally::of(0, error == error ? error : std::numeric_limits<double>::infinity());
  };
  return tally_cells("plasma: check Gauss's law", state_->block, error_at).max;
}

Lorentz lorentz(const State& state, const Population& species, double time) {
  return {Geometry(state.domain), grid_of(state, electric_field), grid_of(state, magnetic_field),
          species.charge / species.mass * time / 2};
}

Step::Step(const Parameters& plasma, State& state)
    : plasma_(&plasma),
      state_(&state),
      scale_(plasma.current_scale()),
      b_cells_(state.block.grown(per_axis([&](int d) { return plasma.ghost_width()[d] / 2; }))),
      interior_b_cells_{state.block.lower, per_axis([&](int d) {
                          return state.block.upper[d] - plasma.ghost_width()[d] / 2;
                        })},
      deposits_("current", state.domain, state.block, plasma.ghost_width(), 3,
                state.tiled_deposits),
      deposit_halo_(state.make_halo(deposits_.sums())),
      electric_halo_(state.make_halo(state.fields[electric_field].view())),
      sorter_(state.domain, state.block) {
  state.fill_ghosts();
}

}  // namespace godwit::plasma
