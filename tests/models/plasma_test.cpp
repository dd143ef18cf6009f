#include <fmt/format.h>

#include <cmath>
#include <numbers>

#include "godwit/models/plasma/quiet_start.hpp"
#include "godwit/models/plasma/waves.hpp"
#include "support.hpp"

namespace godwit::test {
namespace {

constexpr double whole_turn = 2 * std::numbers::pi;

/// A species too thin to make a field, in uniform ones.
const std::string test_particles = R"(
model: plasma
domain: {cells: [4, 4, 1], cell_size: [10, 10, 10]}
time: {steps: 0, dt: 0.01}
plasma:
  species: {probe: {charge: -2, mass: 4, density: 1e-20, per_cell: 1}}
  magnetic_field: [0, 0, 1]
)";

const std::string warm_plasma = R"(
model: plasma
domain: {cells: [8, 6, 5], lower: [3, -2, 0], cell_size: [0.2, 0.3, 0.25]}
time: {steps: 40}
plasma:
  species:
    electrons: {temperature: 0.04, per_cell: 12}
)";

/// The position, the id and u of each particle, by id.
using PlasmaRow = std::array<double, 7>;
std::vector<PlasmaRow> plasma_rows(const State& state) {
  const Columns columns = state.species[0].columns();
  const auto words = to_host(columns.words);
  std::vector<PlasmaRow> rows(state.species[0].size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    for (int c = 0; c < 7; ++c) rows[i][c] = words[c * columns.stride + i];
    rows[i][id_column] = static_cast<double>(std::bit_cast<std::uint64_t>(rows[i][id_column]));
  }
  rows = all_gather(state.comm, rows);
  std::ranges::sort(rows, {}, [](const PlasmaRow& row) { return row[id_column]; });
  return rows;
}

/// The largest miss of E from `expected(cell, component)` in this rank's block.
template <class Expected>
double electric_miss(const State& state, const Expected& expected) {
  const auto field = state.fields[0].view();
  const auto values = to_host(field.values);
  double miss = 0;
  for (std::int64_t k = 0; k < state.block.volume(); ++k) {
    const Int3 cell = state.block.cell(k);
    for (int d = 0; d < 3; ++d) {
      miss =
          std::max(miss, std::fabs(values[3 * field.stored.index(cell) + d] - expected(cell, d)));
    }
  }
  return miss;
}

TEST_CASE("a wave in a vacuum has the frequency of the Yee dispersion relation", "[plasma]") {
  const Real3 size{0.5, 0.25, 1};
  const Real3 turns{2.0 / 12, 1.0 / 8, -1.0 / 6};  // across a cell
  const double dt = 0.2;
  const Real3 k = per_axis([&](int d) { return std::sin(whole_turn * turns[d] / 2) / size[d]; });
  const double frequency = 2 / dt * std::asin(dt * std::sqrt(dot(k, k)));
  const Real3 amplitude{k[1], -k[0] - k[2], k[1]};
  const auto simulation = simulate(fmt::format(
      "{{model: plasma, domain: {{cells: [12, 8, 6], cell_size: [0.5, 0.25, 1]}}, time: {{steps: "
      "200, dt: 0.2}}, plasma: {{species: {{}}, mode: [2, 1, -1], wave_field: [{}, {}, {}]}}}}",
      amplitude[0], amplitude[1], amplitude[2]));
  CHECK(electric_miss(simulation->state(), [&](const Int3& cell, int d) {
          const double phase = turns[0] * cell[0] + turns[1] * cell[1] + turns[2] * cell[2];
          return amplitude[d] * std::sin(whole_turn * (phase + turns[d] / 2)) *
                 std::cos(frequency * 200 * dt);
        }) < 1e-11);
  CHECK(failed_checks(*simulation).empty());
}

TEST_CASE("a fast particle gyrates at qB / gamma m, on a circle of radius m u / qB", "[plasma]") {
  // With v = 0.8, gamma is 5/3 and u is 4/3.
  const double frequency = 0.5 * 0.6;
  const double radius = 4.0 / 3 / 0.5;
  for (const int steps : {500, 1300, 2094}) {
    const PlasmaRow probe =
        plasma_rows(simulate(test_particles, {"plasma.species.probe.drift=[0.8,0,0]",
                                              fmt::format("time.steps={}", steps)})
                        ->state())[0];
    const double angle = frequency * steps * 0.01;
    CHECK(std::fabs(probe[0] - (5 + radius * std::sin(angle))) < 1e-4);
    CHECK(std::fabs(probe[1] - (5 + radius * (1 - std::cos(angle)))) < 1e-4);
    CHECK(std::fabs(std::hypot(probe[4], probe[5]) - 4.0 / 3) < 1e-12);
  }
}

TEST_CASE("a particle drifts at E x B / B^2, whatever its charge", "[plasma]") {
  for (const char* charge : {"plasma.species.probe.charge=-2", "plasma.species.probe.charge=2"}) {
    // From rest it moves on a cycloid. Two of its arches take 2513 steps.
    const PlasmaRow probe = plasma_rows(
        simulate(test_particles, {charge, "plasma.electric_field=[0,0.01,0]", "time.steps=2513"})
            ->state())[0];
    CHECK(std::fabs((probe[0] - 5) / 25.13 - 0.01) < 1e-5);
    CHECK(std::fabs(probe[1] - 5) < 1e-5);
  }
}

TEST_CASE("a perturbation starts with the field of its charge", "[plasma]") {
  // div E = -0.5 cos kx, and the particles are up to five cells from their lattice.
  const auto simulation =
      start(warm_plasma, {"domain.cells=[64,1,1]", "plasma.species.electrons.perturbation=0.5"});
  const double k = whole_turn / 12.8;
  CHECK(electric_miss(simulation->state(), [&](const Int3& cell, int d) {
          return d == 0 ? -0.5 / k * std::sin(k * 0.2 * (cell[0] + 0.5)) : 0;
        }) < 0.005);
  CHECK(failed_checks(*simulation).empty());
}

TEST_CASE("a current along an axis of one cell rings at the plasma frequency", "[plasma]") {
  const auto simulation =
      simulate(warm_plasma, {"domain.cells=[8,1,1]", "domain.cell_size=[1,1e-6,1]",
                             "time={steps: 200, dt: 0.01}",
                             "plasma.species.electrons={drift: [0, 0.001, 0], density: 4}"});
  CHECK(electric_miss(simulation->state(), [](const Int3&, int d) {
          return d == 1 ? 0.002 * std::sin(2 * 2.0) : 0;
        }) < 1e-6);
}

TEST_CASE("Gauss's law holds in any dimension, for particles near the speed of light", "[plasma]") {
  for (const char* cells : {"[8,6,5]", "[2,2,2]", "[1,6,5]", "[8,1,5]", "[1,1,9]"}) {
    const auto simulation = simulate(
        warm_plasma,
        {fmt::format("domain.cells={}", cells),
         "plasma.species.beam={charge: 3, mass: 2, drift: [0.57, -0.57, 0.57], temperature: 50}"});
    const auto checks = simulation->checks(0);
    CHECK(checks.back().name == "gauss_law");
    CHECK(checks.back().value < 1e-12);
    CHECK(checks.back().tolerance < 1e-8);
    CHECK(failed_checks(*simulation).empty());
  }
}

TEST_CASE("the check of Gauss's law sees a field that no charge made", "[plasma]") {
  const auto simulation = simulate(warm_plasma);
  const auto field = simulation->state().fields[0].view();
  auto values = to_host(field.values);
  values[3 * field.stored.index(simulation->state().block.lower)] += 1e-8;
  to_device(field.values, values);
  CHECK(failed_checks(*simulation) == "gauss_law");
}

TEST_CASE("both kinds of start have the drift and the temperature that were asked", "[plasma]") {
  for (const bool quiet : {false, true}) {
    const auto rows = plasma_rows(
        start(warm_plasma, {fmt::format("plasma.species.electrons={{quiet: {}, per_cell: 200, "
                                        "mass: 4, temperature: 0.04, drift: [0, 0.6, 0]}}",
                                        quiet)})
            ->state());
    const auto count = static_cast<double>(rows.size());
    const Real3 drift{0, 0.75, 0};
    for (int d = 0; d < 3; ++d) {
      const int e = (d + 1) % 3;
      std::array<double, 3> moments{};
      for (const PlasmaRow& row : rows) {
        const double u = (row[4 + d] - drift[d]) / 0.1;
        moments = {moments[0] + u, moments[1] + u * u,
                   moments[2] + u * (row[4 + e] - drift[e]) / 0.1};
      }
      CHECK(std::fabs(moments[0] / count) < (quiet ? 1e-10 : 0.02));
      CHECK(std::fabs(moments[1] / count - 1) < (quiet ? 1e-10 : 0.03));
      CHECK(std::fabs(moments[2] / count) < 0.06);
    }
  }
}

TEST_CASE("a quiet start has its temperature in every direction", "[serial]") {
  for (int sites = plasma::least_quiet_sites; sites < 5000; sites += 1 + sites / 40) {
    const std::vector<Real3> velocities = plasma::quiet_velocities(sites);
    for (int d = 0; d < 3; ++d) {
      Real3 moments{};
      for (const Real3& v : velocities) {
        moments = {moments[0] + v[d], moments[1] + v[d] * v[d], moments[2] + v[d] * v[(d + 1) % 3]};
      }
      CAPTURE(sites, d);
      CHECK(std::fabs(moments[0] / sites) < 1e-6);
      CHECK(std::fabs(moments[1] / sites - 1) < 1e-10);
      CHECK(std::fabs(moments[2] / sites) <= 0.005);
    }
  }
}

TEST_CASE("rates are read from the history of a wave, ripples and all", "[serial]") {
  std::vector<double> times;
  std::vector<double> damped;
  std::vector<double> beating;
  std::vector<double> growing;
  for (int row = 0; row < 400; ++row) {
    const double t = times.emplace_back(row * 0.05);
    damped.push_back(2 + std::exp(-0.1 * t) * std::cos(1.3 * t) * (1 + 0.002 * (row % 2)));
    beating.push_back(std::cos(3 * t) + std::cos(3.7 * t));
    growing.push_back(std::pow(std::tanh(1e-6 * std::exp(0.8 * t)), 2));
  }
  const auto wave = plasma::oscillation(times, damped).value();
  CHECK(std::fabs(wave.frequency - 1.3) < 0.01);
  CHECK(std::fabs(wave.damping_rate.value() - 0.1) < 0.002);
  CHECK(std::fabs(plasma::growth_rate(times, growing).value() - 0.8) < 0.001);
  CHECK(!plasma::growth_rate(times, damped));
  CHECK(!plasma::oscillation(times, growing));
  CHECK(!plasma::oscillation(times, beating));
}

TEST_CASE("a plasma that cannot be run is refused with the reason", "[serial]") {
  for (const auto& [setting, reason] : std::vector<std::pair<std::string, std::string>>{
           {"time.dt=0.14", "past the Courant limit"},
           {"plasma.species.electrons.drift=[0.6,0.8,0]", "below that of light"},
           {"plasma.species=null", "plasma.species: is required"},
           {"plasma.species=[{charge: 1}]", "a map from names"},
           {"plasma.species.a<b.mass=1", "a name is"},
           {"plasma.species.meshes.mass=1", "choose another name"},
           {"plasma.species.electrons.mass=0", "above 0"},
           {"plasma.species.electrons.perturbation=1", "from -0.9 to 0.9"},
           {"plasma.wave_field=[1,0,0]", "across the wave vector"},
           {"plasma={species: {}, wave_field: [0, 1, 0], mode: [4, 0, 0]}", "4 periods along x"},
           {"particles.count=5", "has no effect"}}) {
    INFO(refusal(warm_plasma, {setting}));
    CHECK(contains(refusal(warm_plasma, {setting}), reason));
  }
  CHECK(refusal(warm_plasma, {"time.dt=0.138"}) == "accepted");
}

}  // namespace
}  // namespace godwit::test
