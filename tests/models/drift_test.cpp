#include "support.hpp"

namespace godwit::test {
namespace {

const std::string box_of_drift = R"(
model: drift
domain: {cells: [6, 5, 4], lower: [-1, 0, 0], upper: [2, 5, 0.4]}
time: {steps: 25, dt: 0.3}
particles: {count: 2000}
)";

}  // namespace

TEST_CASE("drift passes its checks with every boundary, near and far", "[models]") {
  for (const std::string boundary : {"periodic", "reflect", "absorb", "[absorb, reflect, periodic]",
                                     "[[reflect, absorb], [absorb, reflect], periodic]"}) {
    for (const std::string speed : {"0", "0.02", "1", "1e4"}) {
      CAPTURE(boundary, speed);
      CHECK(failed_checks(
                *simulate(box_of_drift, {"domain.boundary=" + boundary, "drift.speed=" + speed}))
                .empty());
    }
  }
}

TEST_CASE("the check finds one wrong word of payload", "[models]") {
  const auto simulation = simulate(box_of_drift, {"drift.particle_bytes=104"});
  CHECK(failed_checks(*simulation).empty());
  const Columns columns = simulation->state().species[0].columns();
  if (simulation->state().comm.rank() == 0) {
    to_device(columns.words.subspan((columns.count - 1) * columns.stride, 1), {0.5});
  }
  CHECK(failed_checks(*simulation) == "payload");
}

TEST_CASE("listed particles end where a hand calculation puts them", "[models]") {
  const auto simulation = simulate(R"(
model: drift
domain: {cells: [4, 4, 4], boundary: [periodic, reflect, absorb]}
time: {steps: 3, dt: 2}
particles:
  list:
    - {position: [1, 1, 1], velocity: [2.25, 0.875, 0.25]}
    - {position: [1, 1, 1], velocity: [0, 0, -0.25]}
    - {position: [-0.5, 3, 0]}
)");
  CHECK(gather(simulation->state().comm, simulation->state().species[0]) ==
        std::vector<Particle>{{{2.5, 1.75, 2.5}, 0, {2.25, -0.875, 0.25}, 1},
                              {{3.5, 3, 0}, 2, {}, 1}});
  CHECK(simulation->collect().value().absorbed == 1);
  CHECK(failed_checks(*simulation).empty());
}

TEST_CASE("particles start in their box or clump, as many as were expected", "[models]") {
  const std::vector<std::string> base{"particles.count=40000", "time.steps=0"};
  const auto moments = [&](std::vector<std::string> overrides) {
    overrides.insert(overrides.end(), base.begin(), base.end());
    const auto simulation = start(box_of_drift, overrides);
    const State& state = simulation->state();
    CHECK(static_cast<double>(state.species[0].size()) ==
          Approx(simulation->problem().model->expected_particles(state.block)).margin(500));
    double mean = 0;
    double square = 0;
    for (const Particle& p : gather(state.comm, state.species[0])) {
      mean += p.x[1] / 40000;
      square += p.x[1] * p.x[1] / 40000;
    }
    return std::pair(mean, std::sqrt(square - mean * mean));
  };
  const auto [box_mean, box_deviation] = moments(
      {"particles.distribution=box", "particles.lower=[-1, 1, 0]", "particles.upper=[0.5, 2, 0]"});
  CHECK(box_mean == Approx(1.5).epsilon(0.01));
  CHECK(box_deviation == Approx(1 / std::sqrt(12)).epsilon(0.01));
  for (const std::string boundary :
       {"periodic", "absorb", "[[absorb, reflect], reflect, reflect]"}) {
    const auto [mean, deviation] =
        moments({"particles.distribution=gaussian", "particles.center=[-0.8, 2, 0.2]",
                 "particles.sigma=[0.7, 0.4, 0.1]", "domain.boundary=" + boundary});
    CHECK(mean == Approx(2).epsilon(0.01));
    CHECK(deviation == Approx(0.4).epsilon(0.02));
  }
}

}  // namespace godwit::test
