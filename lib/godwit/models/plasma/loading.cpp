#include "godwit/models/plasma/loading.hpp"

#include <numeric>

#include "godwit/comm/hash.hpp"
#include "godwit/device/random.hpp"
#include "godwit/models/plasma/solver.hpp"

namespace godwit::plasma {
namespace {

/// The medians of `count` equally likely slices of the normal distribution, stretched to its
/// variance.
std::vector<double> normal_quantiles(int count) {
  std::vector<double> quantiles(count);
  double x = 0;
  double squares = 0;
  for (int k = count / 2; k < count; ++k) {
    // Newton's method on P(0 < X < x) = density(x) (x + x^3 / 3 + x^5 / (3 * 5) + ...).
    // Far out, rounding keeps it from settling.
    double change = 1;
    for (int pass = 0; pass < 30 && std::fabs(change) > 1e-7; ++pass, x += change) {
      const double density = (1 - exact::relaxed(x * x / 2)) / std::sqrt(exact::two_pi);
      double series = 0;
      double term = x;
      for (int n = 3; series + term != series; n += 2) {
        series += term;
        term *= x * x / n;
      }
      change = ((k + 0.5) / count - 0.5) / density - series;
    }
    quantiles[count - 1 - k] = -x;
    quantiles[k] = x;
    squares += 2 * x * x;
  }
  for (double& quantile : quantiles) quantile *= squares > 0 ? std::sqrt(count / squares) : 0;
  return quantiles;
}

/// Steps by which each component goes through all the quantiles as the sites go by. Each is the
/// one, of some candidates, with which it is least correlated with the site and the components
/// before.
Int3 quantile_steps(const std::vector<double>& quantiles) {
  const std::int64_t count = std::ssize(quantiles);
  const auto correlation = [&](std::int64_t a, std::int64_t b) {
    double sum = 0;
    for (std::int64_t site = 0; site < count; ++site) {
      sum += quantiles[site * a % count] * quantiles[site * b % count];
    }
    return std::fabs(sum);
  };
  Int3 steps{};
  for (int d = 0; d < 3 && count > 0; ++d) {
    double least = std::numeric_limits<double>::infinity();
    for (int candidate = 0; candidate < 32; ++candidate) {
      auto step = static_cast<int>(hash(d, candidate) % count);
      while (std::gcd(step, count) != 1) ++step;
      double worst = correlation(step, 1);
      for (int before = 0; before < d; ++before) {
        worst = std::max(worst, correlation(step, steps[before]));
      }
      if (worst < least) steps[d] = step;
      least = std::min(least, worst);
    }
  }
  return steps;
}

/// The law of motion while a perturbation is made.
struct Coast {
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Grid& /*grid*/, const Columns& /*particles*/,
                                              const Chunk& /*chunk*/,
                                              const Places& /*places*/) const {}
};

/// In periods per length.
Real3 wave_vector(const Parameters& plasma) {
  return per_axis([&](int d) { return plasma.mode[d] / plasma.domain[d].length; });
}

/// Puts particles on the lattice, each with the velocity that in `time` takes it to its place in a
/// density of n (1 + a cos kx).
void create(const Parameters& plasma, const Population& species, const Particles& particles,
            std::int64_t first, std::int64_t number, double time) {
  const Columns columns = particles.columns();
  const Lattice lattice(plasma.domain, species.per_cell);
  const std::int64_t first_id = species.first_id;
  const Real3 k = wave_vector(plasma);
  const double a = species.perturbation;
  for_each(
      "particles:make", particles.size() - first, KOKKOS_LAMBDA(std::int64_t j) {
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

void set_fields(const Parameters& plasma, const State& state) {
  const auto e = state.fields[electric_field].view();
  const auto b = state.fields[magnetic_field].view();
  const Real3 electric = plasma.electric_field;
  const Real3 magnetic = plasma.magnetic_field;
  const Real3 wave = plasma.wave_field;
  const Real3 turns_per_cell =
      per_axis([&](int d) { return static_cast<double>(plasma.mode[d]) / plasma.domain[d].cells; });
  for_each_cell(
      "plasma:fields", state.block, KOKKOS_LAMBDA(const Int3& cell) {
        const double corner = dot(turns_per_cell, per_axis([&](int d) { return 1.0 * cell[d]; }));
        for (int d = 0; d < 3; ++d) {
          e(cell, d) += electric[d] + wave[d] * exact::sin_turns(corner + turns_per_cell[d] / 2);
          b(cell, d) = magnetic[d];
        }
      });
}

/// Draws u at step 0, and takes it back by half a step.
void set_velocities(const Parameters& plasma, int index, const Particles& particles,
                    const Solver& solver) {
  const Population& species = plasma.species[index];
  const std::vector<double> on_host = normal_quantiles(species.quiet ? species.per_cell : 0);
  const Buffer<double> table("quantiles", on_host);
  const auto quantiles = table.span();
  const Int3 steps = quantile_steps(on_host);
  const Random random(plasma.seed, 1);
  const Columns columns = particles.columns();
  const Real3 drift = species.drift;
  const double thermal_speed = species.thermal_speed;
  const std::uint64_t first_id = species.first_id;
  if (species.quiet) {
    for_each(
        "plasma:draw", particles.size(), KOKKOS_LAMBDA(std::int64_t i) {
          const std::uint64_t site = (columns.id(i) - first_id) % quantiles.size();
          const Real3 normal =
              per_axis([&](int d) { return quantiles[site * steps[d] % quantiles.size()]; });
          columns.set_vector(u_column, i, plus(drift, thermal_speed, normal));
        });
  } else {
    for_each_independent(
        "plasma:draw", particles.size(), KOKKOS_LAMBDA(std::int64_t i) {
          auto normal = random.normal(columns.id(i));
          columns.set_vector(u_column, i,
                             plus(drift, thermal_speed, {normal[0], normal[1], normal[2]}));
        });
  }
  const Grid grid = solver.grid;
  const Boris back = solver.boris(index, -plasma.dt / 2);
  for_each_chunk(
      "plasma:back", particles.size(), KOKKOS_LAMBDA(const Chunk& chunk) {
        back(grid, columns, chunk, Places(grid, columns, chunk));
      });
  fence();
}

}  // namespace

void load(const Parameters& plasma, State& state) {
  const int species = static_cast<int>(plasma.species.size());
  // The perturbation is made in steps, at less than half the speed of light. B does not move
  // meanwhile, so a step may be as long as a cell.
  Parameters loading = plasma;
  loading.dt = plasma.smallest_cell;
  const Real3 k = wave_vector(plasma);
  double steps = 0;
  for (const Population& s : plasma.species) {
    if (s.perturbation == 0) continue;
    const double furthest = std::fabs(s.perturbation) / (exact::two_pi * std::sqrt(dot(k, k)));
    steps = std::max(steps, std::ceil(2 * furthest / loading.dt));
  }
  for (int s = 0; s < species; ++s) {
    const Population& population = plasma.species[s];
    state.add_in_batches(state.species[s], population.per_cell * plasma.domain.box().volume(),
                         [&](std::int64_t first, std::int64_t number) {
                           create(plasma, population, state.species[s], first, number,
                                  steps * loading.dt);
                         });
  }
  Solver solver(loading, state);
  for (std::int64_t step = 0; static_cast<double>(step) < steps; ++step) {
    solver.deposits.clear();
    for (int s = 0; s < species; ++s) {
      solver.conduct(s, Coast{});
      state.send_leavers(state.species[s]);
    }
    solver.deposits.finish();
    solver.deposit_halo.start_sum();
    solver.deposit_halo.finish_sum();
    solver.ampere();
  }
  set_fields(plasma, state);
  state.fill_ghosts(state.plan_halo(Grid::ghost_width(state.domain)));
  for (int s = 0; s < species; ++s) set_velocities(plasma, s, state.species[s], solver);
}

}  // namespace godwit::plasma
