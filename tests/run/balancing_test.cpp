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

double imbalance_now(Simulation& simulation) { return simulation.collect().value().imbalance; }

}  // namespace

TEST_CASE("blocks follow a moving clump, round a periodic box", "[balance]") {
  for (const std::vector<std::string>& overrides :
       {std::vector<std::string>{},
        {"particles.distribution=gaussian", "particles.sigma=[17, 1, 1]"},
        {"domain.cells=[4e6, 1, 1]", "particles.lower=[50, 0, 0]", "particles.upper=[150, 1, 1]"},
        {"domain.cells=[160, 160, 160]", "particles.upper=[100, 100, 100]",
         "drift.velocity=[1, -0.7, 0.5]"}}) {
    CAPTURE(overrides);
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
)");
  CHECK(simulation->diagnostics().worst_imbalance() < 1.3);
  CHECK(failed_checks(*simulation).empty());
}

TEST_CASE("a clump is balanced before it is placed", "[balance]") {
  const auto simulation = start(clump);
  CHECK(imbalance_now(*simulation) < 1.1);
  CHECK(simulation->state().species[0].columns().stride < 2 * 40000 / world().size());
}

TEST_CASE("a clump is cut along its motion where it can be, and then needs nothing more",
          "[balance]") {
  const auto simulation = simulate(
      clump, {"domain.cells=[400, 300, 1]", "particles.upper=[100, 200, 1]", "drift.speed=0"});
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
                         "drift={speed: 0, velocity: [0.1, 0, 0]}", "balance.min_cells=3"});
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
    const auto simulation = simulate(
        carried,
        {"exchange.protocol=" + protocol, protocol == "pex" ? "exchange.gpu_aware=off" : "seed=1"});
    CHECK(simulation->balancing().rebalances() > 0);
    CHECK(compute_digest(simulation->state()) == digest);
    CHECK(failed_checks(*simulation).empty());
  }
}

TEST_CASE("cells count as work too", "[balance]") {
  const auto simulation = start(clump, {"balance.cell_cost=1e6"});
  CHECK(simulation->state().block.extent(0) == Approx(400.0 / world().size()).margin(2));
}

TEST_CASE("balancing is due when it pays, and less often while it does not help", "[serial]") {
  const auto steps_until_due = [](BalanceTrigger& trigger, double imbalance, std::int64_t left) {
    int steps = 1;
    while (steps < 10'000 && !trigger.due({imbalance, 1, 1e6}, left)) ++steps;
    return steps;
  };
  BalanceTrigger trigger(1.12);
  CHECK(steps_until_due(trigger, 1.02, 1'000'000) == 10'000);
  CHECK_FALSE(trigger.due({1.3, 1, /*mean_cost=*/10}, 1000));
  CHECK(steps_until_due(trigger, 1.5, 0) == 10'000);
  CHECK(steps_until_due(trigger, 1.5, 1) == 1);

  // Each step now loses a third of a second, and balancing has changed nothing in ten seconds.
  trigger.balanced(10);
  CHECK(steps_until_due(trigger, 1.5, 1000) == Approx(2 * 30).margin(1));
  trigger.balanced(10);
  CHECK(steps_until_due(trigger, 1.5, 1000) == Approx(4 * 30).margin(1));
  trigger.balanced(10);
  CHECK(steps_until_due(trigger, 1.5, 20) == 10'000);
}

}  // namespace godwit::test
