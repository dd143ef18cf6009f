#include "godwit/models/md/start.hpp"

#include "godwit/comm/reduction.hpp"
#include "godwit/models/md/atoms.hpp"

namespace godwit::md {
namespace {

constexpr std::uint64_t velocity_stream = 1;

struct NormalVelocity {
  KOKKOS_FORCEINLINE_FUNCTION Real3 operator()(std::uint64_t id, const Real3& /*x*/) const {
    const auto draw = random.normal(id);
    return {draw[0], draw[1], draw[2]};
  }

  Random random;
};

/// Gives a new atom its velocity, and moves it onto the grid.
struct FinishAtom {
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Columns& atoms, std::int64_t i,
                                              const Real3& velocity) const {
    for (int d = 0; d < 3; ++d) {
      double& x = atoms(position_column + d, i);
      if (domain[d].boundary == Boundary::periodic) domain[d].fold(x);
      x = grid.snap(x);
      // The upper wall itself is outside the domain, and would turn the atom round.
      if (domain[d].boundary == Boundary::reflect && x == domain[d].upper) x -= grid.spacing;
    }
    atoms.set_vector(velocity_column, i, velocity);
  }

  Domain domain;
  PositionGrid grid;
};

void place_on_lattice(const Lattice& lattice, const NormalVelocity& velocity,
                      const FinishAtom& finish, const Particles& store, std::int64_t first,
                      std::int64_t first_id) {
  const Columns atoms = store.columns();
  for_each(
      "particles: create", store.size() - first, KOKKOS_LAMBDA(std::int64_t k) {
        atoms.set_id(first + k, first_id + k);
        atoms.set_vector(position_column, first + k, lattice.position(first_id + k));
        finish(atoms, first + k, velocity(first_id + k, {}));
      });
}

/// v = factor (v - mean)
void shift_and_scale(const Particles& store, const Real3& mean, double factor) {
  const Columns atoms = store.columns();
  for_each(
      "md: set the temperature", store.size(), KOKKOS_LAMBDA(std::int64_t i) {
        for (int d = 0; d < 3; ++d) {
          atoms(velocity_column + d, i) = factor * (atoms(velocity_column + d, i) - mean[d]);
        }
      });
}

void set_temperature(const Config& config, const State& state) {
  const Particles& store = state.species[0];
  const auto total = [&](const Tally& part) {
    return sum_scale().decode(all_reduce(state.comm, part));
  };
  const auto count = static_cast<double>(config.count());
  shift_and_scale(store, per_axis([&](int d) { return total(momentum(store, d)) / count; }), 1);
  const double wanted = config.degrees_of_freedom() * *config.temperature / 2;
  const double kinetic = total(kinetic_energy(store));
  shift_and_scale(store, {}, kinetic > 0 ? std::sqrt(wanted / kinetic) : 0);
}

}  // namespace

void create_atoms(const Config& config, State& state) {
  Particles& store = state.species[0];
  const NormalVelocity velocity{Random(config.seed, velocity_stream)};
  const FinishAtom finish{config.domain, config.grid};
  if (config.source) {
    config.source->populate(state, store, velocity, finish);
  } else {
    state.add_in_batches(store, config.count(), [&](std::int64_t first, std::int64_t first_id) {
      place_on_lattice(*config.lattice, velocity, finish, store, first, first_id);
    });
  }
  if (config.temperature) set_temperature(config, state);
}

}  // namespace godwit::md
