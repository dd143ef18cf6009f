// The PRK model's start and checks. Its step is in step.hpp.
#include <limits>
#include <numbers>

#include "godwit/comm/reduction.hpp"
#include "godwit/models/builtin_models.hpp"
#include "godwit/models/prk/config.hpp"
#include "godwit/models/prk/step.hpp"

namespace godwit {
namespace prk {
namespace {

class Prk final : public Model {
 public:
  explicit Prk(const ModelInput& input) : p_(input) {}

  void step(State& state) override { prk::step(state); }

  Schema schema() const override {
    Schema schema;
    schema.species = {
        {"particles", {{"velocity", 2, dimension::velocity}, {"charge", 1, dimension::charge}}}};
    schema.meshes = {{"charge", 1, dimension::charge, {{0, 0, 0.5}}}};
    schema.ghost_width = {1, 1, 0};
    return schema;
  }

  Hints hints() const override {
    const Real3 move{2.0 * p_.k + 1, static_cast<double>(p_.m), 0};
    return {.mean_move = {move[0], std::fabs(move[1]), 0},
            .constant_moves = ConstantMoves{move, {}},
            .particle_time = 2,
            .step_can_rebalance = true};
  }

  std::optional<Real3> longest_move() const override { return hints().mean_move; }
  double dt() const override { return 1; }
  std::int64_t particle_count() const override { return p_.count; }

  double expected_particles(const Box& block) const override {
    const Box band =
        block.intersection({{0, p_.first_row, 0}, {p_.side, p_.first_row + p_.rows, 1}});
    if (band.empty()) return 0;
    return static_cast<double>(p_.count) * band.extent(1) / p_.rows *
           (p_.cumulative[band.upper[0]] - p_.cumulative[band.lower[0]]);
  }

  std::vector<Real3> start_positions(std::int64_t first, std::int64_t count) const override {
    std::vector<Real3> positions;
    for (std::int64_t id = first; id < first + count; ++id) {
      const Int3 cell = p_.starting_cells(p_.cumulative).cell(id);
      positions.push_back({cell[0] + 0.5, cell[1] + 0.5, 0.5});
    }
    return positions;
  }

  void initialize(State& state) const override {
    const Buffer<double> table("column densities", p_.cumulative);
    Particles& particles = state.species[0];
    state.add_in_batches(particles, p_.count, [&](std::int64_t first, std::int64_t number) {
      create(particles, first, number, p_.starting_cells(table.span()));
    });
    const auto charges = state.fields[0].view();
    for_each_cell(
        "prk: set charges", state.block,
        KOKKOS_LAMBDA(const Int3& cell) { charges(cell) = cell[0] % 2 == 0 ? 1 : -1; });
  }

  void create(const Particles& particles, std::int64_t first, std::int64_t number,
              const StartingCells& starts) const {
    const Columns columns = particles.columns();
    const double charge = (2 * p_.k + 1) / (2 * std::numbers::sqrt2);
    const double speed = p_.m;
    for_each(
        "particles: create", particles.size() - first, KOKKOS_LAMBDA(std::int64_t j) {
          const std::int64_t i = first + j;
          const Int3 cell = starts.cell(number + j);
          columns.set_id(i, number + j);
          columns.set_vector(position_column, i, {cell[0] + 0.5, cell[1] + 0.5, 0.5});
          columns(velocity_column, i) = 0;
          columns(velocity_column + 1, i) = speed;
          columns(charge_column, i) = cell[0] % 2 == 0 ? charge : -charge;
        });
  }

  void attach(State& state) override { state.fill_ghosts(); }

  std::vector<Check> checks(const State& state) const override {
    const Buffer<double> table("column densities", p_.cumulative);
    const StartingCells starts = p_.starting_cells(table.span());
    const Columns particles = state.species[0].columns();
    const double side = p_.side;
    const std::int64_t steps = state.step % p_.side;
    const std::array<double, 2> moved{static_cast<double>(steps * (2 * p_.k + 1) % p_.side),
                                      static_cast<double>(steps * p_.m % p_.side)};
    const Tally misses = tally(
        "prk: check positions", state.species[0].size(), KOKKOS_LAMBDA(std::int64_t i) {
          if (particles.id(i) >= static_cast<std::uint64_t>(starts.rows.count))
            return Tally::of(0, side);
          const Int3 start = starts.cell(particles.id(i));
          double worst = 0;
          for (int d = 0; d < 2; ++d) {
            const double miss = particles(position_column + d, i) - (start[d] + 0.5 + moved[d]);
            worst =
                std::max(worst, portable::fabs(miss - side * portable::floor(miss / side + 0.5)));
          }
          return Tally::of(0, worst);
        });
    return {{"closed_form", all_reduce(state.comm, misses).max, 1e-6}};
  }

 private:
  Config p_;
};

}  // namespace
}  // namespace prk

std::unique_ptr<Model> read_prk(const ModelInput& input) {
  return std::make_unique<prk::Prk>(input);
}

}  // namespace godwit
