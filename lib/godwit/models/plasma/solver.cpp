#include "godwit/models/plasma/solver.hpp"

namespace godwit::plasma {

// No particle is faster than light, so none has more current than charge. Room for all particles in
// one cell would leave a large run few digits; past this much crowding, E becomes NaN.
FixedPoint Solver::scale_for(const Parameters& plasma) {
  constexpr std::int64_t most_crowding = 4096;
  double charge = 0;
  for (const Population& s : plasma.species) {
    charge = std::max(charge, std::fabs(s.charge) * s.weight());
  }
  const std::int64_t cells = plasma.domain.box().volume();
  return FixedPoint(charge, plasma.count / cells * std::min(cells, most_crowding));
}

Solver::Solver(const Parameters& plasma, State& state, const HaloPlan& plan)
    : grid(state.domain, state.block),
      magnetized(state.block.grown(per_axis([&](int d) { return grid.next[d] != 0 ? 1 : 0; }))),
      interior{state.block.lower,
               per_axis([&](int d) { return state.block.upper[d] - (grid.next[d] != 0 ? 1 : 0); })},
      deposits("current", state.block, Grid::ghost_width(state.domain), 3),
      deposit_halo(state.make_halo(plan, deposits.sums())),
      electric_halo(state.make_halo(plan, state.fields[electric_field].view())),
      sorter(state.domain, state.block),
      plasma_(&plasma),
      state_(&state),
      e_(state.fields[electric_field].view().values),
      b_(state.fields[magnetic_field].view().values),
      scale_(scale_for(plasma)) {
  state.fill_ghosts(plan);
}

Boris Solver::boris(int species, double time) const {
  const Population& population = plasma_->species[species];
  return {e_, b_, population.charge / population.mass * time / 2};
}

void Solver::faraday(const Box& cells) const {
  for_each_cell("plasma:faraday", cells, Faraday{grid, e_, b_, plasma_->dt / 2});
}

void Solver::ampere() const {
  for_each_cell("plasma:ampere", state_->block,
                Ampere{grid, e_, b_, deposits.sums().values, scale_, plasma_->dt});
}

double Solver::gauss_error() {
  deposits.clear();
  for (std::size_t s = 0; s < plasma_->species.size(); ++s) {
    const Particles& particles = state_->species[s];
    const Population& population = plasma_->species[s];
    for_each_chunk("plasma:charge", particles.size(),
                   Charge{grid, particles.columns(), deposits.depositor(particles.size()), scale_,
                          population.charge * population.weight()});
  }
  deposits.finish();
  deposit_halo.start_sum();
  deposit_halo.finish_sum();

  const double background = -plasma_->sum([](const Population& s) { return s.charge * s.density; });
  const auto charges = deposits.sums().values;
  const Grid yee = grid;
  const auto e = e_;
  const FixedPoint scale = scale_;
  const auto error_at = KOKKOS_LAMBDA(const Int3& cell) {
    const std::int64_t at = yee.word(cell);
    const double divergence =
        yee.slope<-1>(e, at, 0) + yee.slope<-1>(e, at + 1, 1) + yee.slope<-1>(e, at + 2, 2);
    const double error = portable::fabs(divergence - (scale.decode(charges[at]) + background));
    return Tally::of(0, error == error ? error : std::numeric_limits<double>::infinity());
  };
  return tally_cells("plasma:gauss", state_->block, error_at).max;
}

}  // namespace godwit::plasma
