// The md model's diagnostics and checks. Its start is in start.cpp, and its step in step.cpp.
#include <fmt/format.h>

#include <limits>

#include "godwit/models/builtin_models.hpp"
#include "godwit/models/md/start.hpp"
#include "godwit/models/md/step.hpp"

namespace godwit {
namespace md {
namespace {

// Indices into the quantities.
enum : std::uint8_t {
  temperature_sum,
  pressure_sum,
  potential_sum,
  kinetic_sum,
  total_sum,
  pairs_sum,
  initial_total_sum,
  initial_pairs_sum,
  quantity_count
};

class MolecularDynamics final : public Model {
 public:
  explicit MolecularDynamics(const ModelInput& input) : p_(input) {}

  void initialize(State& state) const override { create_atoms(p_, state); }

  void attach(State& state) override {
    step_.emplace(p_, state);
    if (state.step > 0) return;
    const Particles& store = state.species[0];
    state.totals[initial_energy_total] = kinetic_energy(store) + step_->pair_sums().energy();
    state.totals[initial_pairs_total] = step_->pair_sums().pairs();
    for (int d = 0; d < 3; ++d) state.totals[momentum_total + d] = momentum(store, d);
  }

  void step(State& state) override {
    (*step_)(state.will_be_measured || (state.step + 1) % watch_interval() == 0);
  }
  void settle(State& /*state*/) override { step_->settle(); }

  Schema schema() const override {
    Schema schema;
    schema.species = {{"atoms", {{"velocity", 3, dimension::velocity, /*reflects=*/true}}}};
    schema.totals = {"initial_energy", "initial_pairs", "momentum_x", "momentum_y", "momentum_z"};
    return schema;
  }

  std::optional<Domain> domain() const override { return p_.domain; }

  /// The lists are sized for the crystal's density, or else for the mean one.
  Hints hints() const override {
    const double move = std::sqrt(p_.temperature.value_or(1)) * p_.dt;
    const auto atoms = static_cast<double>(p_.count());
    const double density = p_.source ? atoms / p_.domain.volume() : 4 / p_.domain.cell_volume();
    const double neighbors = std::min({4.19 * density * p_.reach() * p_.reach() * p_.reach(), atoms,
                                       static_cast<double>(p_.most_neighbors()), 1e6});
    // With half lists, each further thread sums forces in an array of its own.
    const double lists =
        Forces::half_lists ? neighbors + 24 * (cpu_threads() - 1) : 4.5 * neighbors;
    return {.scratch_bytes_per_particle = static_cast<int>(140 + lists),
            .mean_move = {move, move, move},
            .count_key = p_.source ? "particles.count" : "domain.cells",
            .particle_time = 4 + neighbors / 3};
  }

  /// Atoms migrate at the latest one step after they have moved half the skin.
  std::optional<Real3> longest_move() const override {
    const double move = p_.skin / 2 + longest_step + 1e-6;
    return Real3{move, move, move};
  }

  double dt() const override { return p_.dt; }
  std::int64_t particle_count() const override { return p_.count(); }
  double expected_particles(const Box& block) const override {
    return p_.source ? p_.source->expected_in(block)
                     : static_cast<double>(p_.lattice->count(block));
  }

  std::vector<Real3> start_positions(std::int64_t first, std::int64_t count) const override {
    if (p_.source) return p_.source->positions(first, count);
    std::vector<Real3> positions(count);
    for (std::int64_t k = 0; k < count; ++k) positions[k] = p_.lattice->position(first + k);
    return positions;
  }

  std::vector<Quantity> quantities() const override {
    const FixedPoint scale = sum_scale();
    const double freedom = p_.degrees_of_freedom();
    return {{.name = "temperature", .scale = scale, .factor = freedom > 0 ? 2 / freedom : 0},
            {.name = "pressure", .scale = scale, .factor = 1 / (3 * p_.domain.volume())},
            {"potential_energy", scale},
            {"kinetic_energy", scale},
            {"total_energy", scale},
            {.name = "pairs", .scale = scale, .in_table = false},
            {.name = "initial_energy", .scale = scale, .in_table = false},
            {.name = "initial_pairs", .scale = scale, .in_table = false}};
  }

  void measure(const State& state, std::span<Tally> terms) const override {
    const PairSums& pairs = step_->pair_sums();
    const Tally kinetic = kinetic_energy(state.species[0]);
    terms[temperature_sum] = terms[kinetic_sum] = kinetic;
    terms[pressure_sum] = kinetic + kinetic + pairs.virial();
    terms[potential_sum] = pairs.energy();
    terms[total_sum] = kinetic + terms[potential_sum];
    terms[pairs_sum] = pairs.pairs();
    terms[initial_total_sum] = state.totals[initial_energy_total];
    terms[initial_pairs_sum] = state.totals[initial_pairs_total];
  }

  std::int64_t watch_interval() const override { return 100; }

  std::optional<Check> watch(std::span<const double> values) const override {
    Check check{"energy", std::fabs(energy_drift(values)), allowed_drift_};
    if (!check.passed()) {
      check.likely_cause = fmt::format("time.dt = {} is too long for these speeds", p_.dt);
    }
    return check;
  }

  void allow(const std::string& /*figure*/, double magnitude) override {
    allowed_drift_ = magnitude;
  }

  std::vector<Check> checks(const State& state) const override {
    const std::vector<double> values = measure_all(state);
    const auto total = [&](const Tally& part) {
      return sum_scale().decode(all_reduce(state.comm, part));
    };
    // The error is that of the mean velocity, over the root mean square speed if that is above 1.
    const double count = std::max(1.0, static_cast<double>(p_.count()));
    const double unit = count * std::sqrt(1 + 2 * values[kinetic_sum] / count);
    double error = 0;
    for (int d = 0; d < 3; ++d) {
      const double found = total(momentum(state.species[0], d));
      error = std::max(error, std::fabs(found - total(state.totals[momentum_total + d])) / unit);
    }
    // Forces cancel exactly. What is left is the rounding of velocities and of these sums.
    const double per_step =
        p_.domain.has(Boundary::reflect) ? quantum : 8 * std::numeric_limits<double>::epsilon();
    return {*watch(values),
            {"momentum", error, 2 * quantum + per_step * static_cast<double>(state.step)}};
  }

  std::vector<std::string> figure_names() const override { return {"energy_drift"}; }
  Figures figures(const State& state) const override {
    return {{"energy_drift", energy_drift(measure_all(state))}};
  }

 private:
  /// Collective. The sums of the quantities, without their factors.
  std::vector<double> measure_all(const State& state) const {
    std::vector<Tally> terms(quantity_count);
    measure(state, terms);
    std::vector<double> values;
    for (const Tally& sum : all_reduce(state.comm, terms)) {
      values.push_back(sum_scale().decode(sum));
    }
    return values;
  }

  /// The truncated potential jumps when a pair crosses the cutoff, so what the motion conserves is
  /// the energy without those jumps. Its change is given over the kinetic energy plus one well
  /// depth for each atom.
  double energy_drift(std::span<const double> values) const {
    const double per_r2 = 1 / (p_.cutoff * p_.cutoff);
    const double per_r6 = per_r2 * per_r2 * per_r2;
    const double new_pairs = (values[pairs_sum] - values[initial_pairs_sum]) / quantum;
    const double jumps = 4 * per_r6 * (per_r6 - 1) * new_pairs;
    return (values[total_sum] - values[initial_total_sum] - jumps) /
           (values[kinetic_sum] + std::max(1.0, static_cast<double>(p_.count())));
  }

  Config p_;
  double allowed_drift_ = 0.02;
  mutable std::optional<Step> step_;  // A measurement may have to find the forces again.
};

}  // namespace
}  // namespace md

std::unique_ptr<Model> read_md(const ModelInput& input) {
  return std::make_unique<md::MolecularDynamics>(input);
}

}  // namespace godwit
