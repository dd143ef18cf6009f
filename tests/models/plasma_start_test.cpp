// The plasma's walls and uneven starts.
#include <fmt/format.h>

#include <cmath>
#include <numbers>

#include "godwit/comm/reduction.hpp"
#include "support.hpp"

namespace godwit::test {
namespace {

const std::string plasma_line = R"(
model: plasma
domain: {cells: [40, 1, 1], cell_size: [0.1, 1, 1]}
time: {steps: 0}
plasma: {species: {}}
)";

/// The largest of `miss(cell, field)` in the domain, where `field(cell, d)` is a component of E or
/// B.
template <class Miss>
double worst_in_field(const State& state, int index, const Miss& miss) {
  const auto field = state.fields[index].view();
  const auto values = to_host(field.values);
  const auto at = [&](const Int3& cell, int d) { return values[3 * field.stored.index(cell) + d]; };
  double worst = 0;
  for (std::int64_t k = 0; k < state.block.volume(); ++k) {
    worst = std::max(worst, std::fabs(miss(state.block.cell(k), at)));
  }
  return state.comm.max(worst);
}

/// Of all particles of the first species.
std::vector<double> whole_column(const State& state, int column) {
  const Columns columns = state.species[0].columns();
  const auto words = to_host(columns.words);
  const auto first = words.begin() + column * columns.stride;
  return all_gather(state.comm, std::vector<double>(first, first + state.species[0].size()));
}

double check_value(const Simulation& simulation, const std::string& name) {
  const auto checks = simulation.checks(0);
  return std::ranges::find(checks, name, &Check::name)->value;
}

TEST_CASE("conducting walls send a field back with the opposite sign", "[plasma]") {
  // At the Courant limit light crosses a cell in a step, exactly.
  const auto simulation =
      simulate(plasma_line,
               {"domain.boundary=[[reflect,absorb],periodic,periodic]", "domain.cell_size=[1,1,1]",
                "time={steps: 40, dt: 1}", "plasma.electric_field=[3,1,-2]"});
  CHECK(worst_in_field(simulation->state(), 0, [](const Int3& cell, const auto& e) {
          const double inside = cell[0] > 0 ? 1 : 0;
          return std::hypot(e(cell, 0) - 3, e(cell, 1) + inside, e(cell, 2) - 2 * inside);
        }) < 1e-12);
  CHECK(failed_checks(*simulation).empty());
}

TEST_CASE("particles gyrate about a B that crosses the walls, right up to them", "[plasma]") {
  const auto simulation = simulate(
      plasma_line, {"domain.boundary=[reflect,periodic,periodic]", "time={steps: 200, dt: 0.02}",
                    "plasma={shape: 3, magnetic_field: [1, 0, 0], species: {probe: {density: "
                    "1e-20, per_cell: 1, "
                    "drift: [0.6, 0.48, 0]}}}"});
  const double gamma = 1 / std::sqrt(1 - 0.6 * 0.6 - 0.48 * 0.48);
  for (const double u : whole_column(simulation->state(), first_attribute_column + 1)) {
    CHECK(std::fabs(u - 0.48 * gamma * std::cos(3.99 / gamma)) < 1e-4);
  }
  const auto along = whole_column(simulation->state(), first_attribute_column);
  CHECK(std::ranges::count_if(along, [](double u) { return u < 0; }) == 24);
}

TEST_CASE("Gauss's law and the energy hold at walls and their corners, for any shape", "[plasma]") {
  for (const int shape : {1, 2, 3}) {
    for (const auto& [cells, boundary] :
         {std::pair("[7,5,3]", "[[reflect,absorb],[absorb,reflect],reflect]"),
          std::pair("[6,7,1]", "[periodic,absorb,periodic]"),
          std::pair("[5,1,6]", "[absorb,periodic,absorb]")}) {
      CAPTURE(shape, boundary);
      const std::string species =
          "plasma.species={e: {temperature: 0.2}, i: {charge: 2, mass: 3, temperature: 5, "
          "density: 0.2, per_cell: 3, region: {upper: [0.7, 1.1, 0.6]}}}";
      const auto simulation =
          simulate(plasma_line,
                   {fmt::format("domain={{cells: {}, boundary: {}, cell_size: [0.2, 0.3, 0.25]}}",
                                cells, boundary),
                    "time.steps=25", fmt::format("plasma.shape={}", shape),
                    "plasma.magnetic_field=[0.2,0.3,0.1]", species});
      const State& state = simulation->state();
      CHECK(all_reduce(state.comm, state.absorbed.count).count() > 50);
      CHECK(check_value(*simulation, "gauss_law") < 1e-11);
      CHECK(check_value(*simulation, "energy") < 0.01);
      CHECK(failed_checks(*simulation).empty());
    }
  }
}

TEST_CASE("the two ends of an axis are each other's mirror images", "[plasma]") {
  for (const int shape : {1, 2, 3}) {
    for (const std::string end : {"reflect", "absorb"}) {
      const auto field = [&](double speed) {
        const auto simulation =
            simulate(plasma_line,
                     {fmt::format("domain.boundary=[{},periodic,periodic]", end), "time.steps=30",
                      fmt::format("plasma={{shape: {}, species: {{e: {{drift: [{}, 0.1, 0]}}}}}}",
                                  shape, speed)});
        CHECK(check_value(*simulation, "energy") < 0.02);
        return worst_in_field(simulation->state(), 0,
                              [](const Int3& cell, const auto& e) { return e(cell, 0); });
      };
      CAPTURE(shape, end);
      CHECK(std::fabs(field(0.21) / field(-0.21) - 1) < 1e-9);
    }
  }
}

TEST_CASE("a slab starts with the field of its charge", "[plasma]") {
  const std::string slab = "plasma.species.e={region: {lower: [1, 0, 0], upper: [3, 1, 1]}}";
  for (const bool walls : {false, true}) {
    const auto simulation =
        walls ? start(plasma_line,
                      {slab, "domain.boundary=[absorb,periodic,periodic]", "plasma.background=0"})
              : start(plasma_line, {slab});
    CHECK(worst_in_field(simulation->state(), 0, [&](const Int3& cell, const auto& e) {
            const double x = 0.1 * (cell[0] + 0.5) - 2;
            return e(cell, 0) - ((walls ? 0 : x / 2) - std::clamp(x, -1.0, 1.0));
          }) < 0.013);  // A shape spreads the slab's edge over a cell.
    CHECK(failed_checks(*simulation).empty());
  }
}

TEST_CASE("a cloud has its profile, and a field with its charge and no curl", "[plasma]") {
  const auto simulation = start(
      plasma_line,
      {"domain={cells: [24, 20, 1], cell_size: [0.1, 0.1, 1], boundary: [periodic, absorb, "
       "periodic]}",
       "plasma.species.e={per_cell: 100, profile: {x: {shape: gaussian, center: 1, width: 0.2}, y: "
       "{shape: table, points: [{at: 0.3, value: 0}, {at: 1.5, value: 1}, {at: 1.8, value: "
       "0}]}}}"});
  const State& state = simulation->state();
  const std::vector<double> x = whole_column(state, 0);
  const auto count = static_cast<double>(x.size());
  CHECK(std::fabs(count / (100 * 2 * std::sqrt(2 * std::numbers::pi) * 7.5) - 1) < 0.01);
  const auto share = [&](const std::vector<double>& all, double below) {
    return static_cast<double>(std::ranges::count_if(all, [&](double v) { return v < below; })) /
           count;
  };
  CHECK(std::fabs(share(x, 1.2) - 0.8413) < 0.011);
  CHECK(std::fabs(share(whole_column(state, 1), 0.9) - 0.2) < 0.007);
  CHECK(check_value(*simulation, "gauss_law") < 1e-10);
  CHECK(worst_in_field(state, 0, [](const Int3& cell, const auto& e) {
          return e({cell[0] + 1, cell[1], 0}, 1) - e(cell, 1) - e({cell[0], cell[1] + 1, 0}, 0) +
                 e(cell, 0);
        }) < 1e-14);
}

TEST_CASE("each axis has its own temperature", "[plasma]") {
  const auto simulation =
      start(plasma_line, {"plasma.species={e: {charge: 0, mass: 4, temperature: [0.04, 0, 0.36], "
                          "per_cell: 16, quiet: true, region: {upper: [2, 1, 1]}}}"});
  for (int d = 0; d < 3; ++d) {
    double squares = 0;
    for (const double u : whole_column(simulation->state(), first_attribute_column + d)) {
      squares += u * u;
    }
    CHECK(std::fabs(4 * squares / (20 * 16) - Real3{0.04, 0, 0.36}[d]) < 1e-12);
  }
}

TEST_CASE("profiles of B add up", "[plasma]") {
  const auto simulation = start(
      plasma_line,
      {"plasma.magnetic_field=[0,0,0.5]",
       "plasma.magnetic_profiles={a: {field: [0, 1, 2], profile: {x: {shape: tanh, width: 0.3}}}, "
       "b: {field: [0, 3, 0], profile: {x: {shape: sech2, center: 1, width: 0.5}}}}"});
  CHECK(worst_in_field(simulation->state(), 1, [](const Int3& cell, const auto& b) {
          const double x = 0.1 * (cell[0] + 0.5);
          const double sheet = std::tanh((x - 2) / 0.3);
          return std::hypot(b(cell, 0), b(cell, 1) - sheet - 3 / std::pow(std::cosh(2 * x - 2), 2),
                            b(cell, 2) - 2 * sheet - 0.5);
        }) < 1e-13);
}

TEST_CASE("an uneven start that cannot be made is refused with the reason", "[serial]") {
  for (const auto& [setting, reason] : std::vector<std::pair<std::string, std::string>>{
           {"domain.boundary=reflect", "cannot vary along y"},
           {"plasma.background=0", "needs walls"},
           {"plasma.species.e.region.lower=[5,0,0]", "leave no particle in the domain along x"},
           {"plasma.species.e.profile.y={shape: gaussian, width: 1}", "an axis of one cell"},
           {"plasma.species.e.profile.x={shape: tanh, width: 1}", "a density negative"},
           {"plasma.species.e.profile.x={shape: table, points: [{at: 0, value: 2}]}", "at most 1"},
           {"plasma.species.e.temperature=[1,-1,1]", "temperature"},
           {"plasma.magnetic_profiles.a={field: [1, 0, 0], profile: {x: {shape: tanh, width: 1}}}",
            "would have a divergence"}}) {
    INFO(refusal(plasma_line, {setting}));
    CHECK(contains(refusal(plasma_line, {setting}), reason));
  }
}

}  // namespace
}  // namespace godwit::test
