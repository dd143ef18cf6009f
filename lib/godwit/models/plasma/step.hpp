#pragma once

#include "godwit/models/plasma/kernels.hpp"
#include "godwit/models/plasma/parameters.hpp"
#include "godwit/models/state.hpp"
#include "godwit/particles/sorter.hpp"

namespace godwit::plasma {

/// Indices into the state's fields.
enum : std::uint8_t { electric_field, magnetic_field };

/// The force of a state's fields on a species, over a time.
Lorentz lorentz(const State& state, const Population& species, double time);

/// The time step on one decomposition of a state, with its working memory.
class Step {
 public:
  static int bytes_per_cell() { return 3 * Deposits::bytes() + Sorter::bytes_per_cell; }

  /// Collective. Fills the ghosts of E and B.
  Step(const Parameters& plasma, State& state);

  /// Collective. Advances x, E and B from t to t + dt, and u from t - dt / 2 to t + dt / 2.
  void operator()();

  /// Collective. Moves the particles at constant u, and advances E by their current alone.
  void coast();

  /// Collective. The largest magnitude of div E - rho on this rank.
  double gauss_error();

 private:
  /// Moves every species, sends its leavers, and sums its current on this rank.
  void push(bool feels_fields);

  const Parameters* plasma_;
  State* state_;
  FixedPoint scale_;
  Box b_cells_;           // where B is kept up to date: the block, and one layer of ghosts
  Box interior_b_cells_;  // the part of that which reads no ghost of E
  Deposits deposits_;
  Halo deposit_halo_;
  Halo electric_halo_;
  Sorter sorter_;
};

}  // namespace godwit::plasma
