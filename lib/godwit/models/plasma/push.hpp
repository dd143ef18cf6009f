#pragma once

#include "godwit/models/plasma/kernels.hpp"
#include "godwit/models/plasma/parameters.hpp"
#include "godwit/models/state.hpp"

namespace godwit::plasma {

/// Indices into the state's fields.
enum : std::uint8_t { electric_field, magnetic_field };

inline GridView<double, 3> grid_of(const State& state, int field) {
  return state.fields[field].view().grid<3>();
}

/// The force of a state's fields on a species, over a time.
Lorentz lorentz(const State& state, const Population& species, double time);

/// The kernels that join particles to the grid, on one decomposition of a state.
class Pusher {
 public:
  static int bytes_per_cell() { return 3 * Deposits::bytes(); }

  Pusher(const Parameters& plasma, State& state);

  /// Collective. Moves every species, sends its leavers, and sums its current on this rank.
  void push(bool feels_fields);

  /// Sums the charge of this rank's particles, in the first component.
  void deposit_charge();

  /// What the last of those summed in the block and its ghosts, on the scale of currents.
  FieldView<std::int64_t> sums() const { return deposits_.sums(); }

 private:
  const Parameters* plasma_;
  State* state_;
  FixedPoint scale_;
  Deposits deposits_;
};

}  // namespace godwit::plasma
