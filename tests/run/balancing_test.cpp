#include "godwit/run/verify.hpp"
#include "support.hpp"

namespace godwit::test {
namespace {

/// It can be cut only across its motion.
const std::string clump = R"(
model: drift
domain: {cells: [400, 1, 1]}
time: {steps: 500}
particles: {count: 40000, distribution: box, lower: [0, 0, 0], upper: [100, 1, 1]}
drift: {velocity: [1, 0, 0], speed: 0.01}
)";

const std::string carried = R"(
model: flow
domain: {cells: [40, 12, 9], boundary: [periodic, reflect, absorb]}
time: {steps: 60}
particles: {count: 20000, distribution: gaussian, center: [5, 6, 4], sigma: [3, 2, 2]}
flow: {field: abc, diffusivity: 0.2, wave_amplitude: 1}
output: {diagnostics_every: 1}
)";

/// With this, blocks move by the particles' counts alone, so that no test depends on a clock.
const std::string urgent = "balance.urgent=1.12";

double imbalance_now(Simulation& simulation) { return simulation.collect().value().imbalance; }

}  // namespace

TEST_CASE("blocks follow a moving clump, round a periodic box", "[balance]") {
  for (std::vector<std::string> overrides :
       {std::vector<std::string>{},
        {"particles.distribution=gaussian", "particles.sigma=[17, 1, 1]"},
        {"domain.cells=[4e6, 1, 1]", "particles.lower=[50, 0, 0]", "particles.upper=[150, 1, 1]"},
        {"domain.cells=[160, 160, 160]", "particles.upper=[100, 100, 100]",
         "drift.velocity=[1, -0.7, 0.5]"}}) {
    CAPTURE(overrides);
    overrides.push_back(urgent);
    const auto simulation = simulate(clump, overrides);
    CHECK(simulation->diagnostics().worst_imbalance() < 1.3);
    CHECK(simulation->balancing().rebalances() > 0);
    CHECK(failed_checks(*simulation).empty());
  }
  CHECK(imbalance_now(*simulate(clump, {"balance.enabled=false", "time.steps=2"})) > 1.9);
}

TEST_CASE("blocks follow a patch of prk particles", "[balance]") {
  const auto simulation = simulate(R"(
model: prk
domain: {cells: [200, 200, 1]}
time: {steps: 100}
particles: {count: 40000}
prk: {k: 0, m: 1, distribution: patch, patch: [0, 99, 0, 99]}
balance: {urgent: 1.12}
)");
  CHECK(simulation->diagnostics().worst_imbalance() < 1.3);
  CHECK(failed_checks(*simulation).empty());
}

TEST_CASE("a clump is balanced before it is placed", "[balance]") {
  const auto simulation = start(clump, {"drift.velocity=[0, 0, 0]"});
  CHECK(imbalance_now(*simulation) < 1.1);
  CHECK(simulation->state().species[0].columns().stride < 3 * 40000 / world().size());
}

TEST_CASE("cuts glide with a clump that has no fields, so few particles migrate", "[balance]") {
  for (const int speed : {3, -2}) {
    const std::vector<std::string> overrides{
        "domain.cells=[1000, 1, 1]", "particles.lower=[400, 0, 0]", "particles.upper=[600, 1, 1]",
        "time.steps=100", "drift.velocity=[" + std::to_string(speed) + ", 0, 0]"};
    const auto simulation = simulate(clump, overrides);
    const State& state = simulation->state();
    CHECK(simulation->diagnostics().worst_imbalance() < 1.2);
    CHECK(simulation->balancing().rebalances() == 100);
    // Each fixed cut within the clump's path would have been crossed by every particle.
    CHECK(state.comm.sum(state.sent.particles) < 40000 / 10);
    CHECK(failed_checks(*simulation).empty());
  }
}

TEST_CASE("a gliding cut stops before a block gets too thin", "[balance]") {
  const auto simulation = start(clump, {"particles.count=4e5", "drift.velocity=[7, 0, 0]",
                                        "time.steps=80", "balance.min_cells=5"});
  while (!simulation->done()) {
    simulation->advance();
    CHECK(simulation->state().block.extent(0) >= 5);
  }
  CHECK(failed_checks(*simulation).empty());
}

TEST_CASE("a rebalance takes no sweep of its own, under any protocol", "[balance]") {
  for (const std::string& protocol : protocol_names()) {
    CAPTURE(protocol);
    const auto simulation =
        start(clump, {urgent, "time.steps=40", "exchange.protocol=" + protocol});
    const std::int64_t sweeps = simulation->state().sweeps;
    while (!simulation->done()) simulation->advance();
    CHECK(simulation->balancing().rebalances() > 1);
    CHECK(simulation->state().sweeps - sweeps == 40);
    CHECK(failed_checks(*simulation).empty());
  }
}

TEST_CASE("blocks can also move between steps, with a sweep for each species", "[balance]") {
  const auto simulation = simulate(carried, {urgent, "time.steps=3"});
  State& state = simulation->state();
  const std::uint64_t digest = compute_digest(state);
  const std::int64_t sweeps = state.sweeps;
  const Decomposition even(state.domain.box(), state.comm.size());
  CHECK(state.blocks != even);
  state.move_to(even);
  CHECK(state.sweeps - sweeps == 1);
  CHECK(compute_digest(state) == digest);
  CHECK(failed_checks(*simulation).empty());
}

TEST_CASE("a plasma's step takes its particles to new blocks, and the digest is the same",
          "[balance]") {
  const std::string wave = R"(
model: plasma
domain: {cells: [96, 1, 1], cell_size: [0.1, 0.1, 0.1]}
time: {steps: 120}
plasma:
  species:
    beam: {drift: [0.5, 0, 0], per_cell: 200, perturbation: 0.7}
    ions: {charge: 1, mass: 100, drift: [0.5, 0, 0], per_cell: 200, perturbation: 0.7}
)";
  const auto simulation = simulate(wave, {"balance.urgent=1.01"});
  CHECK(simulation->balancing().rebalances() > 0);
  CHECK(compute_digest(simulation->state()) ==
        compute_digest(simulate(wave, {"balance.enabled=false"})->state()));
}

TEST_CASE("a clump is cut along its motion where it can be, and then needs nothing more",
          "[balance]") {
  const auto simulation = simulate(
      clump,
      {"domain.cells=[400, 300, 1]", "particles.upper=[100, 200, 1]", "drift.speed=0", urgent});
  const State& state = simulation->state();
  CHECK(simulation->diagnostics().worst_imbalance() < 1.3);
  if (state.comm.size() == 2) {
    CHECK(state.block.extent(0) == 400);
    CHECK(simulation->balancing().rebalances() == 0);
  }
}

TEST_CASE("a uniform problem keeps its even blocks", "[balance]") {
  const auto simulation = simulate(
      clump, {"particles.distribution=uniform", "domain.cells=[280, 280, 280]", "time.steps=50"});
  CHECK(simulation->balancing().rebalances() == 0);
  CHECK(simulation->diagnostics().worst_imbalance() < 1.06);
}

TEST_CASE("blocks do not get too thin when every particle is in one cell or a few", "[balance]") {
  // Only in the last would thinner blocks be more even.
  for (const auto& [cells, upper] :
       std::vector<std::array<std::string, 2>>{{"[40, 40, 40]", "[0, 0, 0]"},
                                               {"[40, 1, 1]", "[0, 0, 0]"},
                                               {"[3, 3, 1]", "[0, 0, 0]"},
                                               {"[40, 1, 1]", "[4, 1, 1]"}}) {
    const auto simulation =
        simulate(clump, {"domain.cells=" + cells, "particles.upper=" + upper, "particles.count=500",
                         "drift={speed: 0, velocity: [0.1, 0, 0]}", "balance.min_cells=3", urgent});
    const State& state = simulation->state();
    const Decomposition even(state.domain.box(), state.comm.size());
    for (int d = 0; d < 3; ++d) {
      int thinnest = 3;
      for (int rank = 0; rank < even.ranks(); ++rank)
        thinnest = std::min(thinnest, even.block(rank).extent(d));
      CHECK(state.block.extent(d) >= thinnest);
    }
    CHECK(failed_checks(*simulation).empty());
  }
}

TEST_CASE("fields move with their blocks, under every protocol, and the digest is the same",
          "[balance]") {
  const std::uint64_t digest =
      compute_digest(simulate(carried, {"balance.enabled=false"})->state());
  for (const std::string& protocol : protocol_names()) {
    CAPTURE(protocol);
    const auto simulation =
        simulate(carried, {"balance.urgent=1.01", "exchange.protocol=" + protocol,
                           protocol == "pex" ? "exchange.gpu_aware=off" : "seed=1"});
    CHECK(simulation->balancing().rebalances() > 0);
    CHECK(compute_digest(simulation->state()) == digest);
    CHECK(failed_checks(*simulation).empty());
  }
}

TEST_CASE("cells count as work too", "[balance]") {
  const auto simulation = start(clump, {"balance.cell_cost=1e6", urgent});
  CHECK(simulation->state().block.extent(0) == Approx(400.0 / world().size()).margin(2));
}

}  // namespace godwit::test
