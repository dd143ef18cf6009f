#include <set>

#include "godwit/run/verify.hpp"
#include "spy.hpp"
#include "support.hpp"

namespace godwit::test {
namespace {

const std::string drift = R"(
model: drift
domain: {cells: [8, 8, 8], boundary: [periodic, reflect, periodic]}
time: {steps: 1000}
particles: {count: 20000}
)";

const std::string steady_flow = R"(
model: flow
domain: {cells: [8, 8, 8], boundary: [periodic, reflect, periodic]}
time: {steps: 1000}
particles: {count: 20000}
flow: {field: uniform, direction: [1, 0, 2], diffusivity: 0.1, wave_amplitude: 1}
)";

const std::string even_prk = R"(
model: prk
domain: {cells: [16, 16, 1]}
time: {steps: 1000}
particles: {count: 20000}
prk: {rho: 1}
)";

const std::string two_species = R"(
model: plasma
domain: {cells: [8, 8, 8], cell_size: [0.1, 0.1, 0.1]}
time: {steps: 1000}
plasma:
  species: {electrons: {temperature: 0.01, perturbation: 0.01}, ions: {charge: 1, mass: 9, per_cell: 60}}
)";

/// Changes one value on the last rank.
template <class Change>
void tamper(const State& state, std::span<double> values, std::int64_t index,
            const Change& change) {
  if (state.comm.rank() != state.comm.size() - 1) return;
  std::vector<double> host = to_host(values);
  host[index] = change(host[index]);
  to_device(values, host);
}

template <class Change>
void tamper(const State& state, int column, const Change& change) {
  const Columns columns = state.species[0].columns();
  tamper(state, columns.words, column * columns.stride, change);
}

std::set<std::string> labels;

}  // namespace

TEST_CASE("a step allocates nothing, and has no blocking collective", "[run]") {
  for (const std::string& config : {drift, steady_flow, even_prk, two_species}) {
    CAPTURE(config);
    const auto simulation = start(config);
    for (int step = 0; step < 5; ++step) simulation->advance();
    const std::int64_t allocations = spy.allocations;
    const auto blocking = spy.blocking_collectives;
    const auto reductions = spy.nonblocking_reductions;
    const auto barriers = spy.nonblocking_barriers;
    for (int step = 0; step < 60; ++step) simulation->advance();
    const std::int64_t allocated = spy.allocations - allocations;
    // With threads or a GPU, Kokkos itself makes strings in its launches.
    if (one_thread) CHECK(allocated == 0);
    CHECK(spy.blocking_collectives == blocking);
    CHECK(spy.nonblocking_reductions - reductions == 60);
    CHECK(spy.nonblocking_barriers - barriers == 60);  // All species share a round.
  }
}

TEST_CASE("Kokkos Tools see labelled kernels and phases, and no allocation, in a step", "[run]") {
  namespace tools = Kokkos::Tools::Experimental;
  const auto simulation = start(steady_flow);
  for (int step = 0; step < 5; ++step) simulation->advance();
  const auto kernel = [](const char* name, std::uint32_t, std::uint64_t*) { labels.insert(name); };
  tools::set_begin_parallel_for_callback(kernel);
  tools::set_begin_parallel_reduce_callback(kernel);
  tools::set_begin_parallel_scan_callback(kernel);
  tools::set_push_region_callback([](const char* name) { labels.insert(name); });
  tools::set_allocate_data_callback([](Kokkos_Profiling_SpaceHandle, const char*, const void*,
                                       std::uint64_t) { labels.insert("an allocation"); });
  for (int step = 0; step < 60; ++step) simulation->advance();
  tools::set_callbacks({});

  for (const char* name : {"push", "exchange", "ghost sum", "particles: push", "flow: deposit heat",
                           "halo: fill from own cells", "flow: diffuse heat"}) {
    CHECK(labels.contains(name));
  }
  CHECK_FALSE(labels.contains("an allocation"));
  // Kokkos names a kernel that has no label after its mangled type.
  for (const std::string& label : labels) CHECK(label.find("godwit") == std::string::npos);
}

TEST_CASE("a summary arrives a step late, and carries its own step", "[run]") {
  const auto simulation =
      start(drift, {"domain.boundary=absorb", "output.diagnostics_every=3", "time.steps=7"});
  const auto alive = [&] {
    const State& state = simulation->state();
    return all_reduce(state.comm, Tally::of(state.species[0].size())).count();
  };
  for (int step = 0; step <= 7; ++step) {
    const std::int64_t expected = alive();
    const Summary summary = (step < 7 ? simulation->advance() : simulation->collect()).value();
    CHECK(summary.step == step);
    CHECK(summary.particles == expected);
    CHECK(summary.absorbed == 20000 - expected);
    CHECK(summary.measured == (step % 3 == 0 || step == 7));
  }
}

TEST_CASE("each check fails when its fault is made", "[run]") {
  const auto faulty = [](const std::string& config, const auto& fault) {
    const auto simulation = simulate(config, {"time.steps=5"});
    const std::uint64_t digest = compute_digest(simulation->state());
    CHECK(failed_checks(*simulation).empty());
    fault(simulation->state());
    CHECK(compute_digest(simulation->state()) != digest);
    return failed_checks(*simulation);
  };
  const auto nudge = [](double value) { return value + 1e-3; };
  const auto negate = [](double value) { return -value; };

  CHECK(faulty(drift, [](State& state) {
          if (state.comm.rank() == 0) state.species[0].resize(state.species[0].size() - 1);
        }) == "particle_count ids");
  CHECK(faulty(steady_flow, [](State& state) {
          tamper(state, id_column, [](double id) { return std::nextafter(id, 1); });
        }) == "ids");
  CHECK(faulty(steady_flow, [&](State& state) { tamper(state, position_column, negate); }) ==
        "ownership");
  for (const int column : {0, 1, 2, 4, 5, 6, 7}) {
    CHECK(contains(faulty(drift, [&](State& state) { tamper(state, column, nudge); }),
                   "closed_form"));
  }
  CHECK(faulty(drift, [&](State& state) { tamper(state, 5, negate); }) == "closed_form");
  CHECK(faulty(steady_flow, [&](State& state) { tamper(state, 7, nudge); }) == "total_heat");
  CHECK(faulty(steady_flow, [&](State& state) {
          const auto field = state.fields[1].view();
          tamper(state, field.values, field.stored.index(state.block.lower), nudge);
        }) == "total_heat");

  const std::string melt = "model: md\ndomain: {cells: [4, 4, 4], boundary: reflect}\n";
  CHECK(faulty(melt, [&](State& state) { tamper(state, 4, nudge); }) == "momentum");

  const auto simulation = simulate(drift, {"time.steps=5"});
  simulation->state().absorbed.count += Tally::of(1);
  CHECK(failed_checks(*simulation) == "particle_count wrongly_absorbed");
}

TEST_CASE("a current past the range of its sums ends the run, and does not wrap", "[run]") {
  // The sums have room for the particles of 4,096 cells. Here those of 32,768 are in one.
  const auto simulation = start(R"(
model: plasma
domain: {cells: [32768, 1, 1]}
time: {steps: 5}
output: {diagnostics_every: 1}
plasma: {species: {beam: {drift: [0, 0.9, 0], per_cell: 1}}}
)");
  State& state = simulation->state();
  const Columns particles = state.species[0].columns();
  std::vector<double> words = to_host(particles.words);
  std::fill_n(words.begin(), state.species[0].size(), 0.001);
  to_device(particles.words, words);
  state.migrate(state.species[0]);
  simulation->advance();
  CHECK_THROWS_WITH(simulation->collect(), says("step 1: a term of electric_energy is not finite"));
}

TEST_CASE("a term past its fixed-point range is an error, not a wrong sum", "[run]") {
  const auto simulation =
      start(steady_flow, {"output.diagnostics_every=1", "flow.response_time=1e9"});
  const State& state = simulation->state();
  History history;
  Diagnostics diagnostics(state.comm, *simulation->problem().model, history);
  tamper(state, 4, [](double) { return 1e6; });
  diagnostics.submit(state, {.measure = true});
  CHECK_THROWS_WITH(diagnostics.collect(),
                    "step 0: a term of kinetic_energy is not finite, or is 32768 or more");
}

}  // namespace godwit::test
