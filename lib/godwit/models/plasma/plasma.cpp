// The plasma model's diagnostics and checks. Its start is in loading.cpp, and its step in step.cpp.
#include <limits>

#include "godwit/comm/errors.hpp"
#include "godwit/comm/reduction.hpp"
#include "godwit/math/exact_math.hpp"
#include "godwit/models/builtin_models.hpp"
#include "godwit/models/plasma/config.hpp"
#include "godwit/models/plasma/energy.hpp"
#include "godwit/models/plasma/loading.hpp"
#include "godwit/models/plasma/resolution.hpp"
#include "godwit/models/plasma/waves.hpp"

namespace godwit {
namespace plasma {
namespace {

// Indices into the quantities. The free energy is the total without that of the uniform part of B,
// which cannot change, and would hide how much the rest does.
enum : std::uint8_t {
  electric_sum,
  magnetic_sum,
  kinetic_sum,
  total_sum,
  gauss_error,
  free_sum,
  initial_free_sum,
  quantity_count
};
using Terms = std::array<Tally, quantity_count>;

// Indices into the signals.
enum : std::uint8_t { electric_signal, magnetic_signal, wave_signal };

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
  explicit Plasma(const ModelInput& input) : p_(input), energy_scale_(energy_scale(p_)) {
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
                                  .steps_ahead = -0.5}},
                                static_cast<double>(s.per_cell)});
    }
    schema.meshes = {
        {"E", 3, dimension::electric_field, {{0.5, 0, 0}, {0, 0.5, 0}, {0, 0, 0.5}}},
        {"B", 3, dimension::magnetic_field, {{0, 0.5, 0.5}, {0.5, 0, 0.5}, {0.5, 0.5, 0}}}};
    schema.totals = {"initial_energy"};
    schema.ghost_width = p_.ghost_width();
    return schema;
  }

  Hints hints() const override {
    Hints hints{.cell_cost = 0.5,
                .scratch_bytes_per_cell = Step::bytes_per_cell(),
                .scratch_bytes_per_particle = Sorter::bytes_per_particle,
                .count_key = "plasma.species",
                .particle_time = 16,
                .step_can_rebalance = true};
    for (const Population& s : p_.species) {
      for (int d = 0; d < 3; ++d) {
        const double speed = std::min(1.0, std::fabs(s.drift[d]) + s.thermal_speed);
        hints.mean_move[d] = std::max(hints.mean_move[d], speed * p_.dt);
      }
    }
    return hints;
  }

  /// Nothing is faster than light.
  std::optional<Real3> longest_move() const override { return Real3{p_.dt, p_.dt, p_.dt}; }

  std::vector<std::string> figure_names() const override {
    return {"energy_drift", "frequency", "damping_rate", "growth_rate"};
  }

  std::vector<Quantity> quantities() const override {
    return {{"electric_energy", energy_scale_},
            {"magnetic_energy", energy_scale_},
            {"kinetic_energy", energy_scale_},
            {"total_energy", energy_scale_},
            {"gauss_error", FixedPoint(1e30), Quantity::Kind::max},
            {.name = "free_energy", .scale = energy_scale_, .in_table = false},
            {.name = "initial_free_energy", .scale = energy_scale_, .in_table = false}};
  }

  std::vector<Quantity> signals() const override {
    return {{"electric_energy", energy_scale_},
            {"magnetic_energy", energy_scale_},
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

  void require_sound_start() const override {
    if (start_fault_) throw InputError(*start_fault_);
  }

  void initialize(State& state) const override {
    load(p_, state);
    state.totals[0] = energies(state)[total_sum];
  }

  void measure(const State& state, std::span<Tally> terms) const override {
    std::ranges::copy(energies(state), terms.begin());
    terms[gauss_error] = Tally::of(0, step_->gauss_error() / charge_unit(p_));
    if (state.step % watch_interval() == 0) add_free_energies(state, terms);
  }

  void sample(const State& state, std::span<Tally> terms) const override {
    terms[electric_signal] = field_energy(state, electric_field, {}, energy_scale_);
    terms[magnetic_signal] = field_energy(state, magnetic_field, p_.magnetic_field, energy_scale_);
    if (p_.perturbed()) terms[wave_signal] = wave_amplitude(p_, state, amplitude_scale());
  }

  std::int64_t watch_interval() const override { return 50; }

  std::optional<Check> watch(std::span<const double> values) const override {
    return check_energy(values[free_sum], values[initial_free_sum]);
  }

  void allow(const std::string& figure, double magnitude) override {
    if (figure == "energy_drift") allowed_drift_ = magnitude;
  }

  std::vector<Check> checks(const State& state) const override {
    Terms terms;
    measure(state, terms);
    add_free_energies(state, terms);
    const auto all = all_reduce(state.comm, {terms.begin(), terms.end()});
    // What a step can round, at worst: a position, a value of E, and each term of a current. Making
    // a perturbation takes fewer steps than light needs to cross the domain.
    const double strongest =
        std::sqrt(2 * energy_scale_.decode(all[total_sum]) / p_.domain.cell_volume() /
                  static_cast<double>(p_.domain.box().volume()));
    const double per_cell = p_.sum([](const Population& s) { return s.per_cell; });
    double rounding = 32 * per_cell * p_.current_scale().quantum() / charge_unit(p_);
    double steps = static_cast<double>(state.step) + 1;
    for (const Axis& axis : p_.domain.axes) {
      if (axis.cells == 1) continue;
      const double furthest = std::max(std::fabs(axis.lower), std::fabs(axis.upper));
      rounding += 16 * std::numeric_limits<double>::epsilon() * axis.cells_per_length *
                  (furthest + strongest / charge_unit(p_));
      if (p_.perturbed()) steps += axis.length / p_.smallest_cell;
    }
    const double free = energy_scale_.overflowed(all[free_sum])
                            ? std::numeric_limits<double>::infinity()
                            : energy_scale_.decode(all[free_sum]);
    return {check_energy(free, energy_scale_.decode(all[initial_free_sum])),
            {"gauss_law", all[gauss_error].max, std::min(steps * rounding, 1e-6)}};
  }

  Figures figures(const State& state) const override {
    Terms terms = energies(state);
    add_free_energies(state, terms);
    const auto energy =
        all_reduce(state.comm, {state.totals[0], terms[initial_free_sum], terms[free_sum]});
    const double correction = initial_leapfrog_correction(p_);
    const double before = energy_scale_.decode(energy[0]) + correction;
    const double change =
        energy_scale_.decode(energy[2]) - (energy_scale_.decode(energy[1]) + correction);
    Figures found;
    if (before > 0) found["energy_drift"] = change / before;
    if (!state.history.reaches_step_zero()) return found;

    std::vector<double> times = state.history.steps();
    for (double& time : times) time *= p_.dt;
    std::array fields{state.history.signal(electric_signal), state.history.signal(magnetic_signal)};
    if (std::ranges::max(fields[1]) > std::ranges::max(fields[0])) std::swap(fields[0], fields[1]);
    for (const std::vector<double>& field : fields) {
      if (!has_relative_drift() || std::ranges::max(field) < std::ranges::max(fields[0]) / 100)
        break;
      if (const auto rate = growth_rate(times, field)) {
        found["growth_rate"] = *rate;
        return found;
      }
    }
    if (const auto wave = oscillation(times, state.history.signal(wave_signal))) {
      found["frequency"] = wave->frequency;
      if (wave->damping_rate) found["damping_rate"] = *wave->damping_rate;
    }
    return found;
  }

 private:
  /// Without one, no free energy feeds an instability, and whatever grows is the grid's doing.
  bool has_relative_drift() const {
    const auto response = [](const Population& s) {
      return s.density * s.charge * s.charge / s.mass;
    };
    const auto main = std::ranges::max_element(p_.species, {}, response);
    return std::ranges::any_of(p_.species, [&](const Population& s) {
      return s.drift != main->drift &&
             response(s) > 1e-7 * response(*main);  // not mere test particles
    });
  }

  /// The sum over the cells of a field that holds all the energy that there can be.
  FixedPoint amplitude_scale() const {
    const double most_energy = 0x1p50 * energy_scale_.quantum();
    return FixedPoint::fine(2 * std::sqrt(2 * most_energy / p_.domain.cell_volume() *
                                          static_cast<double>(p_.domain.box().volume())));
  }

  /// This rank's part of each.
  Terms energies(const State& state) const {
    Terms terms;
    terms[electric_sum] = field_energy(state, electric_field, {}, energy_scale_);
    terms[magnetic_sum] = field_energy(state, magnetic_field, {}, energy_scale_);
    for (std::size_t s = 0; s < p_.species.size(); ++s) {
      terms[kinetic_sum] += particle_energy(p_, state, s, energy_scale_);
    }
    terms[total_sum] = terms[electric_sum] + terms[magnetic_sum] + terms[kinetic_sum];
    return terms;
  }

  /// Given the other energies.
  void add_free_energies(const State& state, std::span<Tally> terms) const {
    const Real3 uniform = p_.magnetic_field;
    terms[free_sum] = terms[electric_sum] + terms[kinetic_sum] +
                      field_energy(state, magnetic_field, uniform, energy_scale_) +
                      leapfrog_correction(p_, state, energy_scale_);
    terms[initial_free_sum] = state.totals[0] + less_uniform_energy(state, uniform, energy_scale_);
  }

  /// A config's own limit is on `energy_drift`, which is relative to the total energy.
  Check check_energy(double free, double initial_free) const {
    initial_free += initial_leapfrog_correction(p_);
    const double uniform = dot(p_.magnetic_field, p_.magnetic_field) / 2 * p_.domain.volume();
    const double whole =
        std::max(initial_free + (allowed_drift_ ? uniform : -ballast_energy(p_)), least_energy_);
    Check check{"energy", free == initial_free ? 0 : std::fabs(free - initial_free) / whole,
                allowed_drift_.value_or(0.05)};
    if (!check.passed()) check.likely_cause = cause_of_heating(p_);
    return check;
  }

  Config p_;
  FixedPoint energy_scale_;
  double least_energy_ = least_energy(p_);
  std::optional<std::string> start_fault_;
  std::optional<double> allowed_drift_;
  mutable std::optional<Step> step_;  // Its working memory also serves the check of Gauss's law.
};

}  // namespace
}  // namespace plasma

std::unique_ptr<Model> read_plasma(const ModelInput& input) {
  return std::make_unique<plasma::Plasma>(input);
}

}  // namespace godwit
