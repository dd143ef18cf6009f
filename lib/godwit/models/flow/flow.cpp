// The flow model's start, diagnostics and checks. Its step is in step.cpp.
#include <limits>

#include "godwit/comm/reduction.hpp"
#include "godwit/io/mesh_file.hpp"
#include "godwit/models/builtin_models.hpp"
#include "godwit/models/chunks.hpp"
#include "godwit/models/flow/config.hpp"
#include "godwit/models/flow/kernels.hpp"
#include "godwit/models/flow/step.hpp"

namespace godwit {
namespace flow {
namespace {

// Indices into the quantities.
enum : std::uint8_t {
  total_heat,
  fluid_heat,
  particle_heat,
  absorbed_heat,
  kinetic_energy,
  max_speed,
  quantity_count
};

/// Collective. Takes the fluid's velocity from the file, and gives it to particles that were drawn.
void start_from_file(const Config& config, const State& state) {
  const auto field = state.fields[velocity_field].view();
  config.file->load(field, state.block, config.speed);
  if (!config.source.drawn()) return;
  state.fill_ghosts();
  const auto fluid = field.grid<3>();
  const Domain domain = state.domain;
  const Columns particles = state.species[0].columns();
  for_each_independent(
      "flow: start with the fluid's velocity", state.species[0].size(),
      KOKKOS_LAMBDA(std::int64_t index) {
        const Stencil<double> stencil(domain, particles.position(index));
        const Cell<double> lowest = fluid.at(fluid.offset(stencil.lowest));
        for (int d = 0; d < 3; ++d) {
          particles(velocity_column + d, index) = interpolate(
              stencil.above, [&](int i, int j, int k) { return corner(lowest, i, j, k)[d]; });
        }
      });
}

class Flow final : public Model {
 public:
  explicit Flow(const ModelInput& input)
      : p_(input),
        heat_scale_(p_.heat_scale()),
        energy_scale_(FixedPoint::fine(dot(p_.top_speed, p_.top_speed) / 2 *
                                       static_cast<double>(p_.source.count()))),
        speed_scale_(std::sqrt(dot(p_.top_speed, p_.top_speed))) {}

  void attach(State& state) override { step_.emplace(p_, state); }
  void step(State& /*state*/) override { (*step_)(); }

  Schema schema() const override {
    return {.species = {{"particles",
                         {{"velocity", 3, dimension::velocity, /*reflects=*/true},
                          {"temperature", 1, dimension::temperature}}}},
            .meshes = {{"velocity", 3, dimension::velocity},
                       {"temperature", 1, dimension::temperature}},
            .totals = {"initial_heat", "absorbed_heat"},
            .ghost_width = on_every_axis(p_.ghost_width)};
  }

  Hints hints() const override {
    Hints hints{.cell_cost = 0.2,
                .scratch_bytes_per_cell = Step::bytes_per_cell(),
                .scratch_bytes_per_particle = Sorter::bytes_per_particle,
                .mean_move = {p_.top_speed[0] * p_.dt / 2, p_.top_speed[1] * p_.dt / 2,
                              p_.top_speed[2] * p_.dt / 2},
                .particle_time = 12,
                .step_can_rebalance = true};
    if (p_.file) return hints;
    hints.move_at = [this](const Real3& position) {
      const Real3 fluid = p_.velocity.at(position);
      return per_axis([&](int d) { return fluid[d] * p_.dt; });
    };
    return hints;
  }

  std::optional<Real3> longest_move() const override {
    return per_axis([&](int d) { return p_.top_speed[d] * p_.dt; });
  }

  std::vector<Quantity> quantities() const override {
    return {{"total_heat", heat_scale_},       {"fluid_heat", heat_scale_},
            {"particle_heat", heat_scale_},    {"absorbed_heat", heat_scale_},
            {"kinetic_energy", energy_scale_}, {"max_speed", speed_scale_, Quantity::Kind::max}};
  }

  double dt() const override { return p_.dt; }
  std::int64_t particle_count() const override { return p_.source.count(); }
  double expected_particles(const Box& block) const override {
    return p_.source.expected_in(block);
  }

  std::vector<Real3> start_positions(std::int64_t first, std::int64_t count) const override {
    return p_.source.positions(first, count);
  }

  void initialize(State& state) const override {
    const double hot = p_.particle_temperature;
    p_.source.populate(
        state, state.species[0], p_.velocity,
        KOKKOS_LAMBDA(const Columns& particles, std::int64_t i, const Real3& velocity) {
          particles.set_vector(velocity_column, i, velocity);
          particles(temperature_column, i) = hot;
        });

    const auto velocity = state.fields[velocity_field].view();
    const auto temperature = state.fields[temperature_field].view();
    const VelocityField formula = p_.velocity;
    const double mean = p_.mean_temperature;
    const double amplitude = p_.wave_amplitude;
    const Int3 mode = p_.wave_mode;
    for_each_cell(
        "flow: set the fields", state.block, KOKKOS_LAMBDA(const Int3& cell) {
          Real3 centre{};
          double turns = 0;
          for (int d = 0; d < 3; ++d) {
            const Axis& axis = formula.domain[d];
            const double across = (cell[d] + 0.5) / axis.cells;
            centre[d] = axis.lower + across * axis.length;
            turns += mode[d] * across;
          }
          const Real3 u = formula.at(centre);
          for (int d = 0; d < 3; ++d) velocity(cell, d) = u[d];
          temperature(cell) = mean + amplitude * exact::sin_turns(turns);
        });
    if (p_.file) start_from_file(p_, state);

    std::array<Tally, quantity_count> terms;
    measure(state, terms);
    state.totals[initial_heat_total] = terms[total_heat];
  }

  void measure(const State& state, std::span<Tally> terms) const override {
    const auto temperature = state.fields[temperature_field].view();
    const Box block = state.block;
    const FixedPoint scale = heat_scale_;
    const double capacity = p_.cell_capacity;
    terms[fluid_heat] = tally_cells(
        "flow: sum the fluid's heat", block,
        KOKKOS_LAMBDA(const Int3& cell) { return scale.term(capacity * temperature(cell)); });

    const Columns particles = state.species[0].columns();
    const double each = p_.particle_capacity;
    terms[particle_heat] = tally_chunks(
        "flow: sum the particles' heat", state.species[0].size(),
        KOKKOS_LAMBDA(const Chunk& chunk) {
          return chunk.combine(
              [&](std::int64_t j) { return each * particles(temperature_column, chunk.first + j); },
              [&](double value) { return scale.term(value); });
        });
    terms[absorbed_heat] = state.totals[absorbed_heat_total];
    terms[total_heat] = terms[fluid_heat] + terms[particle_heat] + terms[absorbed_heat];

    const FixedPoint energy = energy_scale_;
    terms[kinetic_energy] = tally_chunks(
        "flow: sum kinetic energy", state.species[0].size(), KOKKOS_LAMBDA(const Chunk& chunk) {
          const auto kinetic = [&](std::int64_t j) {
            const Real3 v = particles.vector(velocity_column, chunk.first + j);
            return dot(v, v) / 2;
          };
          return chunk.combine(kinetic, [&](double value) { return energy.term(value); });
        });
    terms[max_speed] = speed_scale_.term(std::sqrt(2 * terms[kinetic_energy].max));
  }

  std::vector<Check> checks(const State& state) const override {
    std::array<Tally, quantity_count> terms;
    measure(state, terms);
    const auto heat = all_reduce(state.comm, {terms[total_heat], state.totals[initial_heat_total]});
    const auto cells = static_cast<double>(state.domain.box().volume());
    const auto particles = static_cast<double>(p_.source.count());
    // The heat that everything would hold at the top temperature.
    const double most =
        (cells * p_.cell_capacity + particles * p_.particle_capacity) * p_.temperature_unit();
    const double change = heat_scale_.overflowed(heat[0])
                              ? std::numeric_limits<double>::infinity()
                              : heat_scale_.decode(heat[0]) - heat_scale_.decode(heat[1]);
    // In a step a particle makes 16 deposits, each rounded by up to half a quantum.
    const double per_step =
        8 * p_.deposit_scale().quantum() + 16 * std::numeric_limits<double>::epsilon();
    const double rounding = static_cast<double>(state.step + 1) * per_step +
                            (cells + particles) * heat_scale_.quantum() / most;
    return {{"total_heat", std::fabs(change) / most, std::min(rounding, 1e-4)}};
  }

 private:
  Config p_;
  FixedPoint heat_scale_;
  FixedPoint energy_scale_;
  FixedPoint speed_scale_;
  std::optional<Step> step_;
};

}  // namespace
}  // namespace flow

std::unique_ptr<Model> read_flow(const ModelInput& input) {
  return std::make_unique<flow::Flow>(input);
}

}  // namespace godwit
