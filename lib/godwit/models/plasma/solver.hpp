#pragma once

#include "godwit/models/plasma/kernels.hpp"
#include "godwit/models/plasma/parameters.hpp"
#include "godwit/particles/sorter.hpp"

namespace godwit::plasma {

/// The state's fields.
enum : std::uint8_t { electric_field, magnetic_field };

/// The parts of a step, and their working memory, for one decomposition of a state.
class Solver {
 public:
  static int bytes_per_cell() { return 3 * Deposits::bytes() + Sorter::bytes_per_cell; }
  /// The scale on which currents and charges are summed.
  static FixedPoint scale_for(const Parameters& plasma);

  /// Collective. Fills the ghosts of E and B.
  Solver(const Parameters& plasma, State& state) : Solver(plasma, state, plan_for(state)) {}

  /// The push of a species by the fields, over a time.
  Boris boris(int species, double time) const;

  /// Moves a species by a law, adds its current, and lists its leavers.
  template <class Law>
  void conduct(int species, const Law& law) const {
    const Population& population = plasma_->species[species];
    const double charge = population.charge * population.weight();
    Particles& particles = state_->species[species];
    const Real3 per_cell_crossed =
        per_axis([&](int d) { return charge * grid.domain[d].cell_size() / plasma_->dt; });
    const Real3 per_flat_speed = per_axis([&](int d) { return charge * (1 - grid.varies[d]); });
    push(particles, state_->domain, state_->home,
         Conduct<Law>{law, grid, deposits.depositor(particles.size()), scale_, plasma_->dt,
                      per_cell_crossed, per_flat_speed});
  }

  /// Half a step of B, in some cells. It reads E there, and one cell above.
  void faraday(const Box& cells) const;
  /// A step of E in the block. It reads the summed currents, and B from one cell below.
  void ampere() const;
  /// Collective. The largest magnitude of div E - rho on this rank.
  double gauss_error();

  Grid grid;
  /// Where B is kept up to date: the block, and one layer of ghosts.
  Box magnetized;
  /// The part of that which reads no ghost of E.
  Box interior;
  Deposits deposits;
  Halo<std::int64_t> deposit_halo;
  Halo<double> electric_halo;
  Sorter sorter;

 private:
  static HaloPlan plan_for(const State& state) {
    return state.plan_halo(Grid::ghost_width(state.domain));
  }
  Solver(const Parameters& plasma, State& state, const HaloPlan& plan);

  const Parameters* plasma_;
  State* state_;
  std::span<double> e_;
  std::span<double> b_;
  FixedPoint scale_;
};

}  // namespace godwit::plasma
