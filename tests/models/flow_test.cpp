#include <fmt/format.h>

#include <cmath>
#include <complex>
#include <numbers>

#include "godwit/models/flow/physics.hpp"
#include "support.hpp"

namespace godwit::test {
namespace {

constexpr double pi = std::numbers::pi;

Particle only_particle(const Simulation& simulation) {
  return gather(simulation.state().comm, simulation.state().species[0]).at(0);
}

/// The fluid's temperature in every cell of the grid.
std::vector<double> temperatures(const Simulation& simulation) {
  const State& state = simulation.state();
  FieldView<double> field = state.fields[1].view();
  std::vector<double> values = to_host(field.values);
  field.values = values;
  std::vector<double> all(state.domain.box().volume());
  for (std::int64_t i = 0; i < state.block.volume(); ++i) {
    all[state.domain.box().index(state.block.cell(i))] = field(state.block.cell(i));
  }
  MPI_Allreduce(MPI_IN_PLACE, all.data(), static_cast<int>(all.size()), MPI_DOUBLE, MPI_SUM,
                state.comm.get());
  return all;
}

/// After one radian of solid rotation at unit angular velocity.
Real3 rotated(int steps, double response_time) {
  return only_particle(*simulate(R"(
model: flow
domain: {cells: [8, 8, 1], lower: [-1, -1, 0], upper: [1, 1, 1], boundary: reflect}
time: {steps: 1}
particles: {list: [{position: [0.4, 0, 0.5], velocity: [0, 0.4, 0]}]}
flow: {field: rotation}
)",
                                 {fmt::format("time={{steps: {}, dt: {}}}", steps, 1.0 / steps),
                                  fmt::format("flow.response_time={}", response_time)}))
      .x;
}

const std::string stirred = R"(
model: flow
domain: {cells: [12, 10, 8], upper: [1, 1, 1]}
time: {steps: 30}
particles: {count: 3000}
flow: {field: abc, response_time: 0.05, diffusivity: 0.01, thermal_time: 0.1, wave_amplitude: 0.5}
)";

}  // namespace

TEST_CASE("motion in solid rotation converges at second order", "[models]") {
  // As a complex number, z'' = (i z - z') / tau, which is a sum of two exponentials.
  using Complex = std::complex<double>;
  const Complex i(0, 1);
  const auto exact = [&](double tau) {
    if (tau == 0) return 0.4 * std::exp(i);
    const Complex root = std::sqrt(1.0 + 4.0 * i * tau);
    const Complex slow = (-1.0 + root) / (2 * tau);
    const Complex fast = (-1.0 - root) / (2 * tau);
    return 0.4 * ((i - fast) * std::exp(slow) - (i - slow) * std::exp(fast)) / (slow - fast);
  };
  for (const double tau : {0.0, 0.5}) {
    const auto error = [&](int steps) {
      const Real3 x = rotated(steps, tau);
      return std::abs(Complex(x[0], x[1]) - exact(tau));
    };
    CAPTURE(tau);
    CHECK(std::log2(error(20) / error(40)) == Approx(2).margin(0.05));
  }
}

TEST_CASE("a particle falls as Stokes drag says, up to its terminal velocity", "[models]") {
  const std::string config = R"(
model: flow
domain: {cells: [4, 4, 6]}
time: {steps: 1, dt: 0.1}
particles: {list: [{position: [1, 1, 1]}]}
flow: {field: uniform, speed: 0.5, direction: [0, 3, 0], response_time: 0.2, gravity: [0, 0, -9]}
)";
  CHECK(only_particle(*simulate(config, {"time.steps=3"})).v[2] ==
        Approx(-1.8 * (1 - std::exp(-1.5))).epsilon(1e-13));
  const Particle settled = only_particle(*simulate(config, {"time.steps=100"}));
  CHECK(settled.v[1] == Approx(0.5).epsilon(1e-13));
  CHECK(settled.v[2] == Approx(-1.8).epsilon(1e-13));
  CHECK(settled.x[2] == Approx(1 - 1.8 * (10 - 0.2) + 18).epsilon(1e-12));
}

TEST_CASE("a bounce is of second order, and particles settle on the floor", "[models]") {
  const std::string config = R"(
model: flow
domain: {cells: [4, 4, 8], boundary: reflect}
time: {steps: 1}
particles: {list: [{position: [1, 1, 2]}, {position: [1, 1, 7.5], velocity: [0, 0, 1]}]}
flow: {speed: 0, response_time: 10, gravity: [0, 0, -0.1]}
)";
  const auto after = [&](int steps, double dt, const std::string& more = "seed=1") {
    const auto simulation =
        simulate(config, {fmt::format("time={{steps: {}, dt: {}}}", steps, dt), more});
    return gather(simulation->state().comm, simulation->state().species[0]);
  };
  // The oracle takes a million tiny steps, and mirrors each that ends beyond a wall.
  for (const auto& [id, height, speed] : {std::tuple(0, 2.0, 0.0), std::tuple(1, 7.5, 1.0)}) {
    double z = height;
    double v = speed;
    for (int step = 0; step < 1'000'000; ++step) {
      v += (-0.1 - v / 10) * 3e-5;
      z += v * 3e-5;
      if (z < 0 || z > 8) std::tie(z, v) = std::pair(z < 0 ? -z : 16 - z, -v);
    }
    CHECK(after(60, 0.5)[id].x[2] == Approx(z).margin(2e-4));
    CHECK(after(60, 0.5)[id].v[2] == Approx(v).margin(2e-4));
  }
  for (const char* field : {"seed=1", "flow={field: uniform, direction: [0, 0, -1]}",
                            "flow={field: uniform, direction: [0, 0, -1], response_time: 2}"}) {
    for (const Particle& p : after(600, 0.5, field)) CHECK((p.x[2] == 0 && p.v[2] == 0));
  }

  // The second particle reaches the ceiling, and the first only the floor.
  for (const auto& [ends, steps, id] :
       {std::tuple("[reflect, absorb]", 60, 0), std::tuple("[absorb, reflect]", 16, 1)}) {
    const auto left =
        after(steps, 0.5, fmt::format("domain.boundary=[reflect, reflect, {}]", ends));
    const Particle between_mirrors = after(steps, 0.5)[id];
    REQUIRE(left.size() == 1);
    CHECK((left[0].x == between_mirrors.x && left[0].v == between_mirrors.v));
  }

  // In solid rotation the force changes from place to place, and this particle hits a wall.
  const auto swung = [](int steps) {
    return only_particle(
        *simulate(R"(
model: flow
domain: {cells: [64, 64, 1], upper: [1, 1, 1], boundary: reflect}
time: {steps: 1}
particles: {list: [{position: [0.8, 0.5, 0.5], velocity: [1, 0, 0]}]}
flow: {field: rotation, response_time: 0.5, gravity: [1, 0, 0]}
)",
                  {fmt::format("time={{steps: {}, dt: {}}}", steps, 0.3 / steps)}));
  };
  const Particle exact = swung(2000);
  CHECK(exact.v[0] < 0);
  for (const int steps : {25, 50, 100, 200}) {
    CHECK(std::fabs(swung(steps).x[0] - exact.x[0]) < 0.1 / steps / steps);
  }
}

TEST_CASE("every field is free of divergence on every grid, and turns in its plane", "[serial]") {
  for (const std::string name : {"taylor-green", "abc", "rotation", "uniform"}) {
    for (int flat = 0; flat < 7; ++flat) {
      const Int3 cells = per_axis([&](int d) { return (flat >> d & 1) != 0 ? 1 : 16; });
      const auto simulation =
          start(stirred, {"flow.field=" + name, "domain.upper=[1, 2, 3]",
                          fmt::format("domain.cells=[{}, {}, {}]", cells[0], cells[1], cells[2])});
      const State& state = simulation->state();
      FieldView<double> u = state.fields[0].view();
      std::vector<double> values = to_host(u.values);
      u.values = values;
      const Box inner = state.block.grown(per_axis([&](int d) { return cells[d] > 1 ? -1 : 0; }));
      double divergence = 0;
      Real3 fastest{};
      for (std::int64_t k = 0; k < inner.volume(); ++k) {
        double sum = 0;
        for (int d = 0; d < 3; ++d) {
          Int3 above = inner.cell(k);
          Int3 below = above;
          ++above[d];
          --below[d];
          sum += (u(above, d) - u(below, d)) / state.domain[d].cell_size();
          fastest[d] = std::max(fastest[d], std::fabs(u(inner.cell(k), d)));
        }
        divergence = std::max(divergence, std::fabs(sum));
      }
      CAPTURE(name, cells, fastest);
      CHECK(divergence < 1e-12);
      if (name == "taylor-green") CHECK(dot(fastest, fastest) > 0.1);
      if (std::ranges::count(cells, 1) != 1 || name == "uniform") continue;
      for (int d = 0; d < 3; ++d) CHECK((cells[d] == 1 || fastest[d] > 0.1));
    }
  }
}

TEST_CASE("dt is limited by the speed that a run can reach, not the terminal one", "[models]") {
  const std::vector<std::string> heavy{"flow.response_time=100", "flow.gravity=[0, 0, -9.8]",
                                       "time.dt=0.001", "time.steps=500"};
  CHECK(failed_checks(*simulate(stirred, heavy)).empty());
  const auto with = [&](const std::string& setting) {
    std::vector<std::string> all = heavy;
    all.push_back(setting);
    return refusal(stirred, all);
  };
  CHECK(contains(with("time.steps=1e6"), "outrun the ghost layer"));
  CHECK(refusal(stirred, {heavy[0], heavy[1], heavy[2], "time.steps=1e6",
                          "domain.boundary=reflect"}) == "accepted");
  CHECK(contains(with("flow.response_time=1e15"), "double precision"));
}

TEST_CASE("a sine mode of the temperature decays at its rate", "[models]") {
  const auto simulation = simulate(R"(
model: flow
domain: {cells: [32, 48, 1], upper: [2, 3, 1]}
time: {steps: 200, dt: 0.005}
particles: {count: 0}
flow: {speed: 0, diffusivity: 0.05, fluid_temperature: 3, wave_amplitude: 2, wave_mode: [1, 2, 0]}
)");
  const std::vector<double> temperature = temperatures(*simulation);
  double amplitude = 0;
  for (int i = 0; i < 32 * 48; ++i) {
    const Int3 cell = simulation->state().domain.box().cell(i);
    const double phase = 2 * pi * ((cell[0] + 0.5) / 32 + 2 * (cell[1] + 0.5) / 48);
    amplitude += 2 * temperature[i] * std::sin(phase) / (32 * 48);
  }
  const double wavenumber_squared = pi * pi + std::pow(4 * pi / 3, 2);
  CHECK(-std::log(amplitude / 2) == Approx(0.05 * wavenumber_squared).epsilon(0.005));
  CHECK(failed_checks(*simulation).empty());
}

TEST_CASE("a particle cools at its rate, and all ends at the mean temperature", "[models]") {
  const std::string config = R"(
model: flow
domain: {cells: [3, 2, 2]}
time: {steps: 10, dt: 0.1}
particles: {list: [{position: [1.2, 1.1, 0.3]}]}
flow: {diffusivity: 1, thermal_time: 0.5, particle_temperature: 5, fluid_temperature: 1}
)";
  CHECK(only_particle(*simulate(config, {"flow.heat_capacity_ratio=0"})).extra ==
        Approx(1 + 4 * std::exp(-2)).epsilon(1e-13));
  const auto mixed = simulate(config, {"flow.heat_capacity_ratio=3", "time.steps=1000"});
  CHECK(only_particle(*mixed).extra == Approx(4).epsilon(1e-9));
  CHECK(temperatures(*mixed)[7] == Approx(4).epsilon(1e-9));
}

TEST_CASE("heat is kept with every field and boundary", "[models]") {
  for (const std::string field : {"taylor-green", "abc", "rotation", "uniform"}) {
    for (const std::string boundary : {"periodic", "reflect", "[absorb, reflect, periodic]"}) {
      CAPTURE(field, boundary);
      const auto simulation = simulate(
          stirred,
          {"flow.field=" + field, "domain.boundary=" + boundary, "flow.gravity=[3, 0, 1]"});
      CHECK(failed_checks(*simulation).empty());
      CHECK((simulation->collect().value().absorbed > 0) == (boundary[0] == '['));
    }
  }
}

TEST_CASE("temperatures stay in their range when all particles crowd into one cell", "[models]") {
  const auto simulation =
      simulate(stirred, {"particles.distribution=gaussian", "particles.sigma=[0, 0, 0]",
                         "flow.heat_capacity_ratio=100", "flow.thermal_time=1e-6"});
  const std::vector<double> temperature = temperatures(*simulation);
  const auto [coldest, hottest] = std::minmax_element(temperature.begin(), temperature.end());
  CHECK(*coldest >= -0.5);
  CHECK(*hottest <= 1);
  CHECK(*hottest > 0.9);
  CHECK(failed_checks(*simulation).empty());
}

TEST_CASE("inertial particles cluster, and tracers do not", "[models]") {
  // The variance of the counts in the cells over their mean: 1 for an even scatter.
  const auto dispersion = [](const std::string& response_time) {
    const auto simulation =
        simulate(stirred, {"flow.field=taylor-green", "flow.response_time=" + response_time,
                           "particles.count=9600", "time={steps: 100, dt: 0.02}"});
    const State& state = simulation->state();
    std::vector<int> counts(960);
    for (const Particle& p : gather(state.comm, state.species[0])) {
      ++counts[state.domain.box().index(state.domain.cell(p.x))];
    }
    double variance = 0;
    for (const int count : counts) variance += (count - 10) * (count - 10) / 960.0;
    return variance / 10;
  };
  CHECK(dispersion("0") < 1.5);
  CHECK(dispersion("0.08") > 3);
}

TEST_CASE("too large a dt is refused, and the largest that is named runs", "[models]") {
  for (const auto& [diffusivity, cause] :
       {std::pair("flow.diffusivity=0", "outrun the ghost layer"),
        std::pair("flow.diffusivity=1", "unstable")}) {
    for (const std::string width : {"flow.ghost_width=1", "flow.ghost_width=3"}) {
      const std::string message = refusal(stirred, {diffusivity, width, "time.dt=10"});
      CAPTURE(message);
      CHECK(contains(message, cause));
      const std::string largest = message.substr(message.rfind(' ') + 1);
      CHECK(failed_checks(*simulate(stirred, {diffusivity, width, "time.dt=" + largest})).empty());
      CHECK(contains(refusal(stirred, {diffusivity, width,
                                       fmt::format("time.dt={}", 1.001 * std::stod(largest))}),
                     cause));
    }
  }
}

TEST_CASE("interpolation is exact for a trilinear field, and a deposit is its transpose",
          "[serial]") {
  const Domain domain = make_domain({4, 5, 3}, {-1, 0, 2}, {1, 10, 3});
  const auto formula = [](const Real3& x) { return 1 + 2 * x[0] - x[1] + x[0] * x[1] * x[2]; };
  for (const Real3& x : {Real3{-1, 0, 2}, Real3{0.3, 7.7, 2.9}, Real3{domain[0].last, 9.99, 2.5}}) {
    const flow::Stencil<double> stencil(domain, x);
    const auto at_corner = [&](int i, int j, int k) {
      return formula(per_axis([&](int d) {
        return domain[d].lower +
               (stencil.lowest[d] + Int3{i, j, k}[d] + 0.5) * domain[d].cell_size();
      }));
    };
    CHECK(flow::interpolate(stencil.above, at_corner) == Approx(formula(x)).epsilon(1e-13));
    double weighted = 0;
    for (int n = 0; n < 8; ++n)
      weighted +=
          flow::share(stencil.above, n % 2, n / 2 % 2, n / 4, at_corner(n % 2, n / 2 % 2, n / 4));
    CHECK(weighted == Approx(formula(x)).epsilon(1e-12));
  }
}

}  // namespace godwit::test
