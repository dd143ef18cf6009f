#include <cmath>
#include <functional>
#include <numbers>

#include "support.hpp"

namespace godwit::test {
namespace {

const std::string prk = R"(
model: prk
domain: {cells: [20, 20, 1]}
time: {steps: 37}
particles: {count: 20003}
prk: {k: 1, m: 2, distribution: geometric, rho: 0.8}
)";

}  // namespace

TEST_CASE("each distribution puts its share of particles in each cell", "[models]") {
  using Density = std::function<double(int, int)>;
  const std::vector<std::pair<std::vector<std::string>, Density>> cases{
      {{}, [](int x, int) { return std::pow(0.8, x); }},
      {{"prk.rho=1.3"}, [](int x, int) { return std::pow(1.3, x); }},
      {{"prk.distribution=sinusoidal"},
       [](int x, int) { return std::pow(std::cos(std::numbers::pi * x / 20), 2); }},
      {{"prk.distribution=linear", "prk.alpha=3", "prk.beta=3"},
       [](int x, int) { return 3 - 3.0 * x / 19; }},
      {{"prk.distribution=patch", "prk.patch=[2, 5, 7, 19]"},
       [](int x, int y) { return x >= 2 && x <= 5 && y >= 7 ? 1 : 0; }},
  };
  for (const auto& [overrides, density] : cases) {
    CAPTURE(overrides);
    const auto simulation = start(prk, overrides);
    std::vector<int> counts(400);
    for (const Particle& p : gather(simulation->state().comm, simulation->state().species[0])) {
      ++counts[static_cast<int>(p.x[0]) + 20 * static_cast<int>(p.x[1])];
    }
    double total = 0;
    for (int i = 0; i < 400; ++i) total += density(i % 20, i / 20);
    int wrong = 0;
    for (int i = 0; i < 400; ++i) {
      const double share = 20003 * density(i % 20, i / 20) / total;
      wrong += std::fabs(counts[i] - share) <= (share > 0 ? 2.3 : 0) ? 0 : 1;
    }
    CHECK(wrong == 0);
  }
}

TEST_CASE("prk particles move as they must, over any distance and for long", "[models]") {
  for (const auto& [k, m, steps] : {std::array{0, 0, 1}, std::array{1, 2, 37},
                                    std::array{26, -45, 12}, std::array{3, 1, 20'000}}) {
    const std::vector<std::string> overrides{
        "prk.k=" + std::to_string(k), "prk.m=" + std::to_string(m),
        "time.steps=" + std::to_string(steps), "particles.count=60"};
    CAPTURE(overrides);
    const auto before = start(prk, overrides);
    const auto after = simulate(prk, overrides);
    const auto from = gather(before->state().comm, before->state().species[0]);
    const auto to = gather(after->state().comm, after->state().species[0]);
    double worst = 0;
    for (std::size_t i = 0; i < from.size(); ++i) {
      worst = std::max(
          {worst, std::fabs(std::remainder(to.at(i).x[0] - from[i].x[0] - steps * (2 * k + 1), 20)),
           std::fabs(std::remainder(to.at(i).x[1] - from[i].x[1] - steps * m, 20))});
    }
    CHECK(worst < 1e-6);
    CHECK(failed_checks(*after).empty());
  }
}

TEST_CASE("the prk check fails if the grid's charges are wrong", "[models]") {
  const auto simulation = start(prk, {"balance.enabled=false"});
  const auto charges = simulation->state().fields[0].view().values;
  std::vector<double> values = to_host(charges);
  for (double& value : values) value *= 1.00001;
  to_device(charges, values);
  simulation->advance();
  CHECK(failed_checks(*simulation) == "closed_form");
}

TEST_CASE("a prk problem that makes no sense is refused", "[serial]") {
  const std::vector<std::pair<std::vector<std::string>, std::string>> cases{
      {{"domain.cells=[21, 21, 1]"}, "domain.cells: L = 21 is odd"},
      {{"domain.cells=[20, 22, 1]"}, "domain.cells: the prk model needs [L, L, 1]"},
      {{"domain.boundary=reflect"}, "domain.boundary"},
      {{"domain.upper=[1, 1, 1]"}, "domain.upper"},
      {{"time.dt=0.5"}, "time.dt"},
      {{"prk.rho=-0.5"}, "prk.rho"},
      {{"prk.distribution=linear", "prk.alpha=2", "prk.beta=1"}, "negative density"},
      {{"prk.distribution=linear", "prk.alpha=-2", "prk.beta=-1"}, "negative density"},
      {{"prk.distribution=linear", "prk.alpha=0", "prk.beta=0"}, "a density of 0"},
      {{"prk.distribution=patch", "prk.patch=[0, 20, 0, 1]"},
       "prk.patch: expected a whole number from 0 to 19"},
      {{"prk.distribution=patch", "prk.patch=[3, 2, 0, 1]"}, "prk.patch: is empty"},
      {{"prk.distribution=sinusoidal", "prk.rho=0.5"}, "prk.rho: has no effect"},
  };
  for (const auto& [overrides, part] : cases) {
    const std::string message = refusal(prk, overrides);
    CAPTURE(message);
    CHECK(contains(message, part));
  }
}

}  // namespace godwit::test
