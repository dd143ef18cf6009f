// The plasma model's diagnostics and checks. Its start is in loading.cpp, and its step in step.cpp.
#include <limits>

#include "godwit/comm/errors.hpp"
#include "godwit/comm/reduction.hpp"
#include "godwit/math/exact_math.hpp"
#include "godwit/models/builtin_models.hpp"
#include "godwit/models/plasma/budget.hpp"
#include "godwit/models/plasma/config.hpp"
#include "godwit/models/plasma/derived.hpp"
#include "godwit/models/plasma/energy.hpp"
#include "godwit/models/plasma/figures.hpp"
#include "godwit/models/plasma/loading.hpp"
#include "godwit/models/plasma/resolution.hpp"

namespace godwit {
namespace plasma {
namespace {

// Indices into the quantities. Each species' energy follows, then what walls have absorbed, if any
// absorb, and last the free energy and its first value, which are not in the table.
enum : std::uint8_t {
  electric_sum,
  magnetic_sum,
  kinetic_sum,
  total_sum,
  gauss_error,
  first_species_sum
};

class Plasma final : public Model {
 public:
  explicit Plasma(const ModelInput& input) : p_(input), budget_(p_) {
    if (const auto fault = find_start_fault(p_)) {
      start_fault_ = input.config.locate(fault->key) + ": " + fault->reason;
    }
  }

  void attach(State& state) override { step_.emplace(p_, state); }
  void step(State& /*state*/) override { (*step_)(); }

  Schema schema() const override {
    Schema schema;
    for (const Population& s : p_.species) {
      schema.species.push_back({s.name,
                                {{.name = "proper_velocity",
                                  .components = 3,
                                  .dimension = dimension::velocity,
                                  .reflects = true,
                                  .steps_ahead = -0.5}},
                                per_cell(s.count)});
    }
    schema.meshes = field_meshes();
    schema.totals = budget_.totals();
    schema.ghost_width = p_.ghost_width();
    return schema;
  }

  Hints hints() const override {
    Hints hints{.cell_cost = 0.5,
                .scratch_bytes_per_cell = Step::bytes_per_cell(p_),
                .scratch_bytes_per_particle = Sorter::bytes_per_particle,
                .count_key = "plasma.species",
                .particle_time = 16,
                .step_can_rebalance = true};
    for (const Population& s : p_.species) {
      for (int d = 0; d < 3; ++d) {
        const double speed = std::min(1.0, std::fabs(s.drift[d]) + s.thermal[d]);
        hints.mean_move[d] = std::max(hints.mean_move[d], speed * p_.dt);
      }
    }
    return hints;
  }

  /// Nothing is faster than light.
  std::optional<Real3> longest_move() const override { return Real3{p_.dt, p_.dt, p_.dt}; }

  std::vector<std::string> figure_names() const override {
    return {"energy_drift", "frequency",    "damping_rate", "growth_rate",
            "sheet_width",  "density_jump", "shock_speed"};
  }

  std::vector<Quantity> quantities() const override {
    const FixedPoint& scale = budget_.scale();
    std::vector<Quantity> all{{"electric_energy", scale},
                              {"magnetic_energy", scale},
                              {"kinetic_energy", scale},
                              {"total_energy", scale},
                              {"gauss_error", FixedPoint(1e30), Quantity::Kind::max}};
    for (const Population& s : p_.species) all.push_back({"kinetic_energy_" + s.name, scale});
    if (p_.domain.has(Boundary::absorb)) all.push_back({"absorbed_energy", scale});
    all.push_back({.name = "free_energy", .scale = scale, .in_table = false});
    all.push_back({.name = "initial_free_energy", .scale = scale, .in_table = false});
    return all;
  }

  std::vector<Quantity> signals() const override {
    return {{"electric_energy", budget_.scale()},
            {"magnetic_energy", budget_.scale()},
            {"wave_amplitude", amplitude_scale()}};
  }

  /// A wave needs many samples in a period, and an instability a few in each e-folding.
  std::int64_t history_interval() const override {
    const Real3 k = p_.wave_vector();
    const double time = p_.perturbed()
                            ? 0.2 / (p_.highest_frequency + exact::two_pi * std::sqrt(dot(k, k)))
                            : 0.5 / p_.highest_frequency;
    return static_cast<std::int64_t>(std::clamp(time / p_.dt, 1.0, 1e6));
  }

  double dt() const override { return p_.dt; }
  std::int64_t particle_count() const override { return p_.count; }
  double expected_particles(const Box& block) const override {
    if (p_.uniform || p_.count == 0) return static_cast<double>(block.volume());
    return p_.sum([&](const Population& s) {
      return static_cast<double>(s.count) * s.layout.share_in(block);
    }) / per_cell(p_.count);
  }

  std::vector<Real3> start_positions(std::int64_t first, std::int64_t count) const override {
    return plasma::start_positions(p_, first, count);
  }

  void require_sound_start() const override {
    if (start_fault_) throw InputError(*start_fault_);
  }

  void initialize(State& state) const override {
    load(p_, state);
    budget_.open(state);
  }

  Derived derived() const override { return derived_output(p_); }
  Field<double> derive(const State& /*state*/, const std::string& mesh) const override {
    return mesh == "J" ? step_->current() : step_->charge_density();
  }

  void measure(const State& state, std::span<Tally> terms) const override {
    const Energies energies = budget_.energies(state, terms.subspan(first_species_sum));
    terms[electric_sum] = energies.electric;
    terms[magnetic_sum] = energies.magnetic;
    terms[kinetic_sum] = energies.kinetic;
    terms[total_sum] = energies.total();
    terms[gauss_error] = Tally::of(0, step_->gauss_error() / charge_unit(p_));
    if (p_.domain.has(Boundary::absorb)) terms.last(3)[0] = state.totals[absorbed_total];
    if (state.step % watch_interval() != 0) return;
    terms.last(2)[0] = budget_.free_energy(state, energies);
    terms.last(2)[1] = budget_.initial_free_energy(state);
  }

  void sample(const State& state, std::span<Tally> terms) const override {
    terms[electric_signal] = field_energy(state, electric_field, {}, budget_.scale());
    terms[magnetic_signal] =
        field_energy(state, magnetic_field, p_.magnetic_field, budget_.scale());
    if (p_.perturbed()) terms[wave_signal] = wave_amplitude(p_, state, amplitude_scale());
  }

  std::int64_t watch_interval() const override { return 50; }

  std::optional<Check> watch(std::span<const double> values) const override {
    return budget_.check(values.last(2)[0], values.last(2)[1]);
  }

  void allow(const std::string& figure, double magnitude) override {
    if (figure == "energy_drift") budget_.allow_drift(magnitude);
  }

  std::vector<Check> checks(const State& state) const override {
    const FixedPoint& scale = budget_.scale();
    const Energies energies = budget_.energies(state);
    const auto sums = all_reduce(
        state.comm, {budget_.free_energy(state, energies), budget_.initial_free_energy(state),
                     energies.total(), Tally::of(0, step_->gauss_error() / charge_unit(p_))});
    const double free =
        scale.overflowed(sums[0]) ? std::numeric_limits<double>::infinity() : scale.decode(sums[0]);
    const double strongest = std::sqrt(2 * scale.decode(sums[2]) / p_.domain.volume());
    return {budget_.check(free, scale.decode(sums[1])),
            {"gauss_law", sums[3].max, gauss_tolerance(state.step, strongest)}};
  }

  Figures figures(const State& state) const override {
    Figures found = find_figures(p_, state);
    if (const auto drift = budget_.drift(state)) found["energy_drift"] = *drift;
    return found;
  }

 private:
  double per_cell(std::int64_t count) const {
    return static_cast<double>(count) / static_cast<double>(p_.domain.box().volume());
  }

  /// What rounding can add up to. Making a perturbation takes fewer steps than light needs to cross
  /// the domain, and the solver leaves the rounding of two.
  double gauss_tolerance(std::int64_t step, double field) const {
    double steps = static_cast<double>(step) + (p_.uniform ? 1 : 3);
    for (const Axis& axis : p_.domain.axes) {
      if (axis.cells > 1 && p_.perturbed()) steps += axis.length / p_.smallest_cell;
    }
    const double given = p_.file && p_.file->keeps_e() ? StartFile::gauss_tolerance : 0;
    return std::min(given + steps * gauss_rounding(p_, field), 1e-6);
  }

  /// The sum over the cells of a field that holds all the energy that there can be.
  FixedPoint amplitude_scale() const {
    const double most_energy = 0x1p50 * budget_.scale().quantum();
    return FixedPoint::fine(2 * std::sqrt(2 * most_energy / p_.domain.cell_volume() *
                                          static_cast<double>(p_.domain.box().volume())));
  }

  Config p_;
  Budget budget_;
  std::optional<std::string> start_fault_;
  mutable std::optional<Step> step_;  // Its working memory also serves the check of Gauss's law.
};

}  // namespace
}  // namespace plasma

std::unique_ptr<Model> read_plasma(const ModelInput& input) {
  return std::make_unique<plasma::Plasma>(input);
}

}  // namespace godwit
