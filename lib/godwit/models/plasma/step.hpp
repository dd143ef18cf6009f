#pragma once

#include "godwit/models/plasma/push.hpp"
#include "godwit/particles/sorter.hpp"

namespace godwit::plasma {

/// The time step on one decomposition of a state, with its working memory.
class Step {
 public:
  static int bytes_per_cell() { return Pusher::bytes_per_cell() + Sorter::bytes_per_cell; }

  /// Collective. Fills the ghosts of E and B.
  Step(const Parameters& plasma, State& state);

  /// Collective. Advances x, E and B from t to t + dt, and u from t - dt / 2 to t + dt / 2.
  void operator()();

  /// Collective. Moves the particles at constant u, and advances E by their current alone.
  void coast();

  /// Collective. The largest magnitude of div E - rho on this rank.
  double gauss_error();

 private:
  const Parameters* plasma_;
  State* state_;
  FixedPoint scale_;
  Box b_cells_;           // where B is kept up to date: all but the outermost ghosts
  Box interior_b_cells_;  // the part of that which reads no ghost of E
  Pusher pusher_;
  Halo deposit_halo_;
  Halo electric_halo_;
  Sorter sorter_;
};

}  // namespace godwit::plasma
