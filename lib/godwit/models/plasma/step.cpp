#include "godwit/models/plasma/step.hpp"

#include <limits>

#include "godwit/models/plasma/derived.hpp"

namespace godwit::plasma {
namespace {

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
void advance_e(const State& state, const Pusher& pusher, const FixedPoint& scale, double time) {
  const Domain domain = state.domain;
  const auto e = grid_of(state, electric_field);
  const auto b = grid_of(state, magnetic_field);
  const auto sums = pusher.sums().grid<3>();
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
  pusher_.push(/*feels_fields=*/true);
  phase("ghost sum", [&] {
    walls_.fold_current(pusher_.sums());
    deposit_halo_.start_sum(exec);
  });
  // B goes to t + dt / 2.
  phase("advance B", [&] { advance_b(state, b_cells_, dt / 2); });
  state.finish_migration();
  phase("ghost sum", [&] { deposit_halo_.finish_sum(exec); });
  // E goes to t + dt.
  phase("advance E", [&] { advance_e(state, pusher_, scale_, dt); });
  // B goes to t + dt: in the interior while E's ghosts travel, and then on the rim.
  phase("ghost fill", [&] {
    walls_.ground();
    electric_halo_.start_fill(exec);
  });
  phase("advance B", [&] { advance_b(state, interior_b_cells_, dt / 2); });
  phase("sort", [&] {
    // The sorter knows only the old block, which a rebalancing step's particles have left.
    if (state.step % plasma_->sort_every == 0 && !state.rebalancing()) sorter_.sort(state.species);
  });
  phase("ghost fill", [&] {
    electric_halo_.finish_fill(exec);
    walls_.mirror_e();
  });
  phase("advance B", [&] {
    advance_b(state, b_cells_.without(interior_b_cells_), dt / 2);
    walls_.mirror_b();
  });
}

void Step::coast() {
  pusher_.push(/*feels_fields=*/false);
  state_->finish_migration();
  walls_.fold_current(pusher_.sums());
  deposit_halo_.start_sum(Exec());
  deposit_halo_.finish_sum(Exec());
  advance_e(*state_, pusher_, scale_, plasma_->dt);
}

void Step::fill_ghosts() const {
  walls_.ground();
  state_->fill_ghosts();
  walls_.restore_b();
  walls_.mirror_e();
  walls_.mirror_b();
}

MissingCharge Step::missing_charge() {
  pusher_.deposit_charge();
  walls_.fold_charge(pusher_.sums());
  deposit_halo_.start_sum(Exec());
  deposit_halo_.finish_sum(Exec());
  return {state_->domain, grid_of(*state_, electric_field), pusher_.sums().grid<3>(), scale_,
          plasma_->background};
}

double Step::gauss_error() {
  const MissingCharge missing = missing_charge();
  const auto error_at = KOKKOS_LAMBDA(const Int3& cell) {
    const double error = fabs(missing(cell));
    return Tally::of(0, error == error ? error : std::numeric_limits<double>::infinity());
  };
  return tally_cells("plasma: check Gauss's law", state_->block, error_at).max;
}

Field<double> Step::current() {
  pusher_.retrace_current();
  walls_.fold_current(pusher_.sums());
  deposit_halo_.start_sum(Exec());
  deposit_halo_.finish_sum(Exec());
  return decode_deposits(pusher_.sums(), scale_, state_->block, 3, 0);
}

Field<double> Step::charge_density() {
  missing_charge();
  return decode_deposits(pusher_.sums(), scale_, state_->block, 1, plasma_->background);
}

Step::Step(const Parameters& plasma, State& state)
    : plasma_(&plasma),
      state_(&state),
      scale_(plasma.current_scale()),
      b_cells_(state.block.grown(
          per_axis([&](int d) { return std::max(plasma.ghost_width()[d] - 1, 0); }))),
      interior_b_cells_{state.block.lower, per_axis([&](int d) {
                          return state.block.upper[d] - std::min(plasma.ghost_width()[d], 1);
                        })},
      pusher_(plasma, state),
      walls_(plasma, state),
      deposit_halo_(state.make_halo(pusher_.sums())),
      electric_halo_(state.make_halo(state.fields[electric_field].view())),
      sorter_(state.domain, state.block, plasma.shape) {
  fill_ghosts();
}

}  // namespace godwit::plasma
