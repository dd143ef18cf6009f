#pragma once

#include <optional>
#include <type_traits>

#include "godwit/models/cpu/crowded_grid.hpp"
#include "godwit/models/cpu/plasma_grid.hpp"
#include "godwit/models/plasma/kernels.hpp"
#include "godwit/models/plasma/parameters.hpp"
#include "godwit/models/state.hpp"

namespace godwit::plasma {

/// Indices into the state's fields.
enum : std::uint8_t { electric_field, magnetic_field };

inline GridView<double, 3> grid_of(const State& state, int field) {
  return state.fields[field].view().grid<3>();
}

/// Calls `body(order)` with the order of a shape as a constant, `order()`.
template <class Body>
auto with_order(int shape, const Body& body) {
  if (shape == 1) return body(std::integral_constant<int, 1>());
  if (shape == 2) return body(std::integral_constant<int, 2>());
  return body(std::integral_constant<int, 3>());
}

/// The force of a state's fields on a species, over a time.
template <int Order>
Lorentz<Order> lorentz(const State& state, const Population& species, double time) {
  return {Geometry(state.domain), grid_of(state, electric_field), grid_of(state, magnetic_field),
          species.charge / species.mass * time / 2};
}

/// Advances a species' u alone, in the fields as they are.
void kick(const Parameters& plasma, const State& state, std::size_t species, double time);

/// The kernels that join particles to the grid, on one decomposition of a state.
class Pusher {
 public:
  static int bytes_per_cell(const Parameters& plasma) {
    return 3 * Deposits::bytes() + (has_cpu_grid(plasma) ? cpu::PlasmaGrid::bytes_per_cell() : 0) +
           (has_crowded_grid(plasma) ? cpu::CrowdedGrid::bytes_per_cell() : 0);
  }

  Pusher(const Parameters& plasma, State& state);

  /// Collective. Moves every species, sends its leavers, and sums its current on this rank.
  void push(bool feels_fields);

  /// Sums the charge of this rank's particles, in the first component.
  void deposit_charge();

  /// Sums the current of the last push again, to rounding, by retracing this rank's particles. It
  /// moves none of them.
  void retrace_current();

  /// What the last of those summed in the block and its ghosts, on the scale of currents.
  FieldView<std::int64_t> sums() const { return deposits_.sums(); }

 private:
  static bool has_cpu_grid(const Parameters& plasma) { return !gpu_shapes && plasma.shape > 1; }
  static bool has_crowded_grid(const Parameters& plasma) {
    return !gpu_shapes && plasma.shape == 1 &&
           plasma.count / plasma.domain.box().volume() >=
               cpu::CrowdedGrid::least_particles_per_cell;
  }

  template <int Order>
  void push_species(std::size_t index, bool feels_fields);

  const Parameters* plasma_;
  State* state_;
  FixedPoint scale_;
  Deposits deposits_;
  std::optional<cpu::PlasmaGrid> cpu_grid_;
  std::optional<cpu::CrowdedGrid> crowded_grid_;
};

}  // namespace godwit::plasma
