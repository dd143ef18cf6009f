#include <limits>

#include "godwit/comm/reduction.hpp"
#include "godwit/models/builtin_models.hpp"
#include "godwit/models/plasma/loading.hpp"
#include "godwit/models/plasma/solver.hpp"
#include "godwit/models/plasma/waves.hpp"

namespace godwit {
namespace plasma {
namespace {

enum : std::uint8_t {
  electric_energy,
  magnetic_energy,
  kinetic_energy,
  total_energy,
  gauss_error,
  quantity_count
};
using Terms = std::array<Tally, quantity_count>;

/// Far more than the energy at the start, of which a perturbation's field is the last part.
double energy_bound(const Parameters& p) {
  const double charge = p.sum([](const Population& s) { return std::fabs(s.charge) * s.density; });
  double length = 0;
  for (const Axis& axis : p.domain.axes)
    length = std::max(length, axis.cells > 1 ? axis.length : 0);
  // Without the rest mass, which may be huge to hold ions still, and would round all else away.
  const double matter = p.sum([](const Population& s) {
    const double u = std::sqrt(dot(s.drift, s.drift)) + 10 * s.thermal_speed;
    return s.density * s.mass * u * u / (std::sqrt(1 + u * u) + 1);
  });
  return 1e3 * p.domain.cell_volume() * static_cast<double>(p.domain.box().volume()) *
         (matter + dot(p.electric_field, p.electric_field) +
          dot(p.magnetic_field, p.magnetic_field) + dot(p.wave_field, p.wave_field) +
          charge * length * charge * length);
}

/// What the error in Gauss's law is measured in: the charge of all species, whatever their signs,
/// and the divergence that the given fields would have if they changed within a cell.
double charge_unit(const Parameters& p) {
  double unit = p.sum([](const Population& s) { return std::fabs(s.charge) * s.density; });
  for (int d = 0; d < 3; ++d) {
    if (p.domain[d].cells == 1) continue;
    for (const Real3& field : {p.electric_field, p.magnetic_field, p.wave_field}) {
      unit += std::sqrt(dot(field, field)) * p.domain[d].cells_per_length;
    }
  }
  return unit > 0 ? unit : 1;
}

class Plasma final : public Model {
 public:
  explicit Plasma(const ModelInput& input)
      : p_(input), energy_scale_(FixedPoint::fine(energy_bound(p_))) {}

  void step(State& state) override {
    Solver& solver = *solver_;
    Phases& phase = state.phases;
    phase("push", [&] {
      solver.deposits.clear();
      for (int s = 0; s < std::ssize(p_.species); ++s) solver.conduct(s, solver.boris(s, p_.dt));
      solver.deposits.finish();
    });
    phase("ghost sum", [&] { solver.deposit_halo.start_sum(); });
    phase("grid", [&] { solver.faraday(solver.magnetized); });
    for (Particles& particles : state.species) state.migrate(particles);
    phase("ghost sum", [&] { solver.deposit_halo.finish_sum(); });
    phase("grid", [&] { solver.ampere(); });
    phase("ghost fill", [&] { solver.electric_halo.start_fill(); });
    phase("grid", [&] { solver.faraday(solver.interior); });
    phase("sort", [&] {
      if (steps_taken_++ % p_.sort_every != 0) return;
      for (const Particles& particles : state.species) solver.sorter.sort(particles);
    });
    phase("ghost fill", [&] { solver.electric_halo.finish_fill(); });
    phase("grid", [&] {
      for (const Box& side : solver.magnetized.without(solver.interior)) solver.faraday(side);
    });
  }

  Schema schema() const override {
    Schema schema;
    for (const Population& s : p_.species) {
      schema.species.push_back({s.name,
                                {{.name = "proper_velocity",
                                  .components = 3,
                                  .dimension = dimension::velocity,
                                  .steps_ahead = -0.5}},
                                static_cast<double>(s.per_cell)});
      for (int d = 0; d < 3; ++d) {
        const double speed = std::min(1.0, std::fabs(s.drift[d]) + s.thermal_speed);
        schema.mean_move[d] = std::max(schema.mean_move[d], speed * p_.dt);
      }
    }
    schema.meshes = {
        {"E", 3, dimension::electric_field, {{0.5, 0, 0}, {0, 0.5, 0}, {0, 0, 0.5}}},
        {"B", 3, dimension::magnetic_field, {{0, 0.5, 0.5}, {0.5, 0, 0.5}, {0.5, 0.5, 0}}}};
    schema.totals = {"initial_energy"};
    schema.figures = {"energy_drift", "frequency", "damping_rate", "growth_rate"};
    schema.ghost_width = Grid::ghost_width(p_.domain);
    schema.count_key = "plasma.species";
    schema.cell_cost = 0.5;
    schema.scratch_bytes_per_cell = Solver::bytes_per_cell();
    schema.scratch_bytes_per_particle = Sorter::bytes_per_particle;
    return schema;
  }

  std::vector<Quantity> quantities() const override {
    return {{"electric_energy", energy_scale_},
            {"magnetic_energy", energy_scale_},
            {"kinetic_energy", energy_scale_},
            {"total_energy", energy_scale_},
            {"gauss_error", FixedPoint(1e30), Quantity::Kind::max}};
  }

  double dt() const override { return p_.dt; }
  std::int64_t particle_count() const override { return p_.count; }
  double expected_particles(const Box& block) const override {
    return static_cast<double>(block.volume());
  }

  std::vector<Real3> start_positions(std::int64_t first, std::int64_t count) const override {
    std::vector<Real3> positions;
    for (const Population& s : p_.species) {
      const Lattice lattice(p_.domain, s.per_cell);
      const std::int64_t end =
          std::min(first + count - s.first_id, s.per_cell * p_.domain.box().volume());
      for (std::int64_t k = std::max<std::int64_t>(first - s.first_id, 0); k < end; ++k) {
        positions.push_back(lattice.position(k));
      }
    }
    return positions;
  }

  void initialize(State& state) const override {
    load(p_, state);
    state.totals[0] = energies(state, Solver(p_, state))[total_energy];
  }

  void attach(State& state) override {
    solver_.reset();
    solver_ = std::make_unique<Solver>(p_, state);
  }

  void measure(const State& state, std::span<Tally> terms) const override {
    std::ranges::copy(energies(state, *solver_), terms.begin());
    terms[gauss_error] = Tally::of(0, solver_->gauss_error() / charge_unit(p_));
  }

  std::vector<Check> checks(const State& state) const override {
    Terms terms;
    measure(state, terms);
    const auto all = all_reduce(state.comm, {terms[gauss_error], terms[total_energy]});
    // What a step can round, at worst: a position, a value of E, and each term of a current. Making
    // a perturbation takes fewer steps than light needs to cross the domain.
    const double strongest = std::sqrt(2 * energy_scale_.decode(all[1]) / p_.domain.cell_volume() /
                                       static_cast<double>(p_.domain.box().volume()));
    const double per_cell = p_.sum([](const Population& s) { return s.per_cell; });
    double rounding = 32 * per_cell * Solver::scale_for(p_).quantum() / charge_unit(p_);
    double steps = static_cast<double>(state.step) + 1;
    for (const Axis& axis : p_.domain.axes) {
      if (axis.cells == 1) continue;
      const double furthest = std::max(std::fabs(axis.lower), std::fabs(axis.upper));
      rounding += 16 * std::numeric_limits<double>::epsilon() * axis.cells_per_length *
                  (furthest + strongest / charge_unit(p_));
      if (p_.perturbed()) steps += axis.length / p_.smallest_cell;
    }
    return {{"gauss_law", all[0].max, steps * rounding}};
  }

  Figures figures(const State& state, const History& history) const override {
    const auto energy =
        all_reduce(state.comm, {state.totals[0], energies(state, *solver_)[total_energy]});
    const double before = energy_scale_.decode(energy[0]);
    Figures found;
    if (before > 0) found["energy_drift"] = (energy_scale_.decode(energy[1]) - before) / before;
    if (history.empty()) return found;
    const auto& times = history.at("time");
    const auto& electric = history.at("electric_energy");
    if (const auto rate = growth_rate(times, electric)) {
      found["growth_rate"] = *rate;
    } else if (const auto wave = oscillation(times, electric); wave && p_.perturbed()) {
      found["frequency"] = wave->frequency;
      found["damping_rate"] = wave->damping_rate;
    }
    return found;
  }

  /// This rank's part of each. It is public because nvcc allows no kernel in a private member.
  Terms energies(const State& state, const Solver& solver) const {
    Terms terms;
    const FixedPoint scale = energy_scale_;
    const double volume = p_.domain.cell_volume();
    for (const int f : {electric_field, magnetic_field}) {
      const auto field = state.fields[f].view();
      terms[f == electric_field ? electric_energy : magnetic_energy] = tally_cells(
          "plasma:energy", state.block, KOKKOS_LAMBDA(const Int3& cell) {
            const Real3 value{field(cell, 0), field(cell, 1), field(cell, 2)};
            return scale.term(volume / 2 * dot(value, value));
          });
    }
    const Grid grid = solver.grid;
    for (int s = 0; s < std::ssize(p_.species); ++s) {
      const Columns particles = state.species[s].columns();
      const Boris boris = solver.boris(s, p_.dt);
      const double mass = p_.species[s].mass * p_.species[s].weight() * volume;
      // Half of E's kick brings u up to the time of the fields. B's would change no speed.
      terms[kinetic_energy] += tally_chunks(
          "plasma:kinetic", state.species[s].size(), KOKKOS_LAMBDA(const Chunk& chunk) {
            particles.fetch_next_chunk(chunk.first);
            const Places places(grid, particles, chunk);
            const Surroundings fields(grid, boris.e, boris.e, chunk, places);  // B is not wanted.
            const auto energy = [&](std::int64_t j) {
              const Real3 u = plus(particles.vector(u_column, chunk.first + j), boris.half_kick,
                                   fields.electric(j, places.within[j]));
              return mass * dot(u, u) / (lorentz_factor(u) + 1);
            };
            return chunk.combine(energy, [&](double value) { return scale.term(value); });
          });
    }
    terms[total_energy] = terms[electric_energy] + terms[magnetic_energy] + terms[kinetic_energy];
    return terms;
  }

 private:
  Parameters p_;
  FixedPoint energy_scale_;
  std::unique_ptr<Solver> solver_;
  std::int64_t steps_taken_ = 0;
};

}  // namespace
}  // namespace plasma

std::unique_ptr<Model> read_plasma(const ModelInput& input) {
  return std::make_unique<plasma::Plasma>(input);
}

}  // namespace godwit
