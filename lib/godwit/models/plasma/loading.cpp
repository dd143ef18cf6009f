#include "godwit/models/plasma/loading.hpp"

#include <fmt/format.h>

#include "godwit/models/plasma/given_fields.hpp"
#include "godwit/models/plasma/planes.hpp"
#include "godwit/models/plasma/poisson.hpp"
#include "godwit/models/plasma/quiet_start.hpp"
#include "godwit/models/plasma/resolution.hpp"
#include "godwit/models/plasma/step.hpp"
#include "godwit/models/random.hpp"

namespace godwit::plasma {
namespace {

/// Puts particles on the lattice, each with the velocity that in `time` takes it to its place in a
/// density of n (1 + a cos kx).
void create(const Parameters& plasma, const Population& species, const Lattice& lattice,
            const Particles& particles, std::int64_t first, std::int64_t number, double time) {
  const Columns columns = particles.columns();
  const std::int64_t first_id = species.first_id;
  const Real3 k = plasma.wave_vector();
  const double a = species.perturbation;
  for_each(
      "particles: create", particles.size() - first, KOKKOS_LAMBDA(std::int64_t j) {
        const Real3 x = lattice.position(number + j);
        columns.set_id(first + j, first_id + number + j);
        columns.set_vector(position_column, first + j, x);
        Real3 v{};
        if (a != 0) {
          // The charge behind it stays the same: shift + a sin(phase + shift) = 0, in turns.
          const double phase =
              dot(k, per_axis([&](int d) { return x[d] - lattice.domain[d].lower; }));
          double shift = 0;
          for (int newton = 0; newton < 12; ++newton) {
            shift -= (shift + a / exact::two_pi * exact::sin_turns(phase + shift)) /
                     (1 + a * exact::cos_turns(phase + shift));
          }
          v = plus(v, shift / dot(k, k) / time, k);
        }
        columns.set_vector(u_column, first + j, plus({}, 1 / portable::sqrt(1 - dot(v, v)), v));
      });
}

/// Collective.
void place(const Parameters& plasma, int index, State& state, double time) {
  const Population& species = plasma.species[index];
  Lattice lattice = species.layout.lattice();
  const Buffer<double> shares("density profile", lattice.shares);
  lattice.shares = shares.span();
  state.add_in_batches(
      state.species[index], species.count, [&](std::int64_t first, std::int64_t number) {
        create(plasma, species, lattice, state.species[index], first, number, time);
      });
  fence();
}

/// Collective. B needs no more than to be near it, since its divergence never changes.
void require_no_monopoles(const Config& plasma, const State& state) {
  const Domain domain = state.domain;
  const auto b = grid_of(state, magnetic_field);
  const double worst = largest(
      state, KOKKOS_LAMBDA(const Int3& cell) {
        double sum = 0;
        for_each_axis([&](int d) { sum += derivative<+1>(domain, b[cell], d, d); });
        return sum;
      });
  if (worst <= 0.01 * plasma.file->strongest_b() / plasma.smallest_cell) return;
  plasma.file->refuse(fmt::format(
      "its B has a divergence of up to {:.3g}.{}", worst,
      in_wall(domain, {}) ? " B across an upper wall lies in no cell, so plasma.magnetic_field or "
                            "plasma.magnetic_profiles must give it"
                          : ""));
}

/// Collective.
void require_gauss_law(const Config& plasma, const State& state, Step& step) {
  const MissingCharge missing = step.missing_charge();
  const double worst = largest(state, missing) / charge_unit(plasma);
  if (worst <= StartFile::gauss_tolerance) return;
  std::string hint;
  if (in_wall(state.domain, {}) && std::isfinite(worst)) {
    const Domain domain = state.domain;
    const auto inside = KOKKOS_LAMBDA(const Int3& cell) {
      return in_wall(domain, cell) ? 0.0 : 1.0;
    };
    const double mean =
        mean_of(plane_means(state, 0, missing)) / mean_of(plane_means(state, 0, inside));
    hint = fmt::format(" A plasma.background of {:.12g} would fit best.", plasma.background - mean);
  }
  plasma.file->refuse(fmt::format(
      "its E misses Gauss's law by {:.2g} of the charge density. Give all of its species and its "
      "plasma.shape, or set plasma.file_fields to correct.{}",
      worst, hint));
}

/// Collective. With their ghosts.
void set_fields(const Config& plasma, State& state, Step& step) {
  const bool from_file = plasma.file && plasma.file->has_fields();
  // The current of an uneven perturbation has a curl, and so builds more than its charge's field.
  if (!plasma.uniform) state.fields[electric_field].clear();
  if (from_file) {
    plasma.file->load_fields(state);
  } else {
    add_given_e(plasma, state.fields[electric_field].view(), state.block);
    for (int d = 0; d < 3; ++d) {
      set_given_b(plasma, state.fields[magnetic_field].view(), state.block, d);
    }
  }
  step.fill_ghosts();
  if (from_file) require_no_monopoles(plasma, state);
  if (from_file && plasma.file->keeps_e()) {
    require_gauss_law(plasma, state, step);
  } else if (!plasma.uniform) {
    solve_poisson(plasma, state, step);
  }
}

/// Draws u at step 0.
void set_velocities(const Parameters& plasma, int index, const State& state) {
  const Particles& particles = state.species[index];
  const Population& species = plasma.species[index];
  const Buffer<Real3> table("quiet velocities",
                            quiet_velocities(species.quiet ? species.per_cell : 0));
  const auto quiet = table.span();
  const Random random(plasma.seed, 1);
  const Columns columns = particles.columns();
  const Real3 drift = species.drift;
  const Real3 thermal = species.thermal;
  const Lattice lattice = species.layout.lattice();
  const std::uint64_t first_id = species.first_id;
  if (species.quiet) {
    for_each(
        "plasma: set quiet velocities", particles.size(), KOKKOS_LAMBDA(std::int64_t i) {
          const Real3 normal = quiet[lattice.site(columns.id(i) - first_id)];
          columns.set_vector(u_column, i,
                             per_axis([&](int d) { return drift[d] + thermal[d] * normal[d]; }));
        });
  } else {
    for_each_independent(
        "plasma: draw velocities", particles.size(), KOKKOS_LAMBDA(std::int64_t i) {
          auto normal = random.normal(columns.id(i));
          columns.set_vector(u_column, i,
                             per_axis([&](int d) { return drift[d] + thermal[d] * normal[d]; }));
        });
  }
  fence();
}

}  // namespace

std::vector<Real3> start_positions(const Config& plasma, std::int64_t first, std::int64_t count) {
  std::vector<Real3> positions;
  for (const Population& s : plasma.species) {
    const std::int64_t begin = std::max<std::int64_t>(first, 0);
    const std::int64_t end = std::min(first + count, s.count);
    first -= s.count;
    if (s.from_file) {
      const std::vector<Real3> read = plasma.file->species(s.name).positions(begin, end - begin);
      positions.insert(positions.end(), read.begin(), read.end());
      continue;
    }
    const Lattice lattice = s.layout.lattice();
    for (std::int64_t k = begin; k < end; ++k) positions.push_back(lattice.position(k));
  }
  return positions;
}

void load(const Config& plasma, State& state) {
  const int species = static_cast<int>(plasma.species.size());
  // The perturbation is made in steps, at less than half the speed of light. B does not move
  // meanwhile, so a step may be as long as a cell.
  Parameters loading = plasma;
  loading.dt = plasma.smallest_cell;
  const Real3 k = plasma.wave_vector();
  double steps = 0;
  for (const Population& s : plasma.species) {
    if (s.perturbation == 0) continue;
    const double furthest = std::fabs(s.perturbation) / (exact::two_pi * std::sqrt(dot(k, k)));
    steps = std::max(steps, std::ceil(2 * furthest / loading.dt));
  }
  for (int s = 0; s < species; ++s) {
    if (!plasma.species[s].from_file) place(plasma, s, state, steps * loading.dt);
  }
  Step step(loading, state);
  for (std::int64_t n = 0; static_cast<double>(n) < steps; ++n) step.coast();

  for (int s = 0; s < species; ++s) {
    if (plasma.species[s].from_file) plasma.file->load_species(plasma, s, state);
  }

  set_fields(plasma, state, step);
  for (int s = 0; s < species; ++s) {
    const Population& population = plasma.species[s];
    if (!population.from_file) set_velocities(plasma, s, state);
    const double ahead =
        population.from_file ? plasma.file->species(population.name).time_ahead : 0;
    if (ahead != -plasma.dt / 2) kick(plasma, state, s, -plasma.dt / 2 - ahead);
  }
}

}  // namespace godwit::plasma
