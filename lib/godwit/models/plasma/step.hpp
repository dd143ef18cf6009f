#pragma once

#include "godwit/models/plasma/push.hpp"
#include "godwit/models/plasma/walls.hpp"
#include "godwit/particles/sorter.hpp"

namespace godwit::plasma {

/// rho - div E on a cell's lowest corner, which Gauss's law makes 0.
struct MissingCharge {
  KOKKOS_INLINE_FUNCTION double operator()(const Int3& cell) const {
    if (in_wall(domain, cell)) return 0;
    return (scale.decode(charges[cell][0]) + background) - divergence(domain, e[cell]);
  }

  Domain domain;
  GridView<double, 3> e;
  GridView<std::int64_t, 3> charges;
  FixedPoint scale;
  double background;
};

/// The time step on one decomposition of a state, with its working memory.
class Step {
 public:
  static int bytes_per_cell(const Parameters& plasma) {
    return Pusher::bytes_per_cell(plasma) + Sorter::bytes_per_cell;
  }

  /// Collective. Fills the ghosts of E and B.
  Step(const Parameters& plasma, State& state);

  /// Collective. Advances x, E and B from t to t + dt, and u from t - dt / 2 to t + dt / 2.
  void operator()();

  /// Collective. Moves the particles at constant u, and advances E by their current alone.
  void coast();

  /// Collective. For E and B that were changed outside a step.
  void fill_ghosts() const;

  /// Collective. Sums the particles' charge, which is kept until the next step.
  MissingCharge missing_charge();
  /// Collective. The largest magnitude of that on this rank.
  double gauss_error();

  /// Collective. For output: the current that brought the particles to where they are, and their
  /// charge density with the background's.
  Field<double> current();
  Field<double> charge_density();

 private:
  const Parameters* plasma_;
  State* state_;
  FixedPoint scale_;
  Box b_cells_;           // where B is kept up to date: all but the outermost ghosts
  Box interior_b_cells_;  // the part of that which reads no ghost of E
  Pusher pusher_;
  Walls walls_;
  Halo deposit_halo_;
  Halo electric_halo_;
  Sorter sorter_;
};

}  // namespace godwit::plasma
