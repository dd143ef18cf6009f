// Whole configs, drawn from a seed. GODWIT_CASES=1000 asks for more of them.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <cstdlib>
#include <random>

#include "godwit/run/checkpoint.hpp"
#include "godwit/run/verify.hpp"
#include "spy.hpp"
#include "support.hpp"

namespace godwit::test {
namespace {

/// Every rank draws the same.
class Dice {
 public:
  explicit Dice(int seed) : bits_(seed) {}

  int whole(int least, int most) { return least + static_cast<int>(bits_() % (most - least + 1)); }
  double real(double least, double most) { return least + (most - least) * whole(0, 1000) / 1000; }
  std::string of(const std::vector<std::string>& words) { return words[bits_() % words.size()]; }
  std::string vector(double least, double most) {
    return list(per_axis([&](int) { return real(least, most); }));
  }
  template <class T>
  static std::string list(const std::array<T, 3>& values) {
    return fmt::format("[{}]", fmt::join(values, ", "));
  }

 private:
  std::mt19937 bits_;
};

struct RandomProblem {
  RandomProblem(Dice& dice, const std::string& model) {
    cells = per_axis([&](int) { return dice.whole(0, 3) == 0 ? 1 : dice.whole(2, 13); });
    set("model", model);
    set("seed", dice.whole(0, 1000));
    set("time.steps", steps = dice.whole(1, 24));
    if (model == "prk") {
      draw_prk(dice);
    } else if (model == "md") {
      draw_md(dice);
    } else {
      lower = per_axis([&](int) { return dice.real(-50, 50); });
      size = per_axis([&](int) { return dice.real(0.1, 3); });
      set("domain.lower", Dice::list(lower));
      set("domain.cell_size", Dice::list(size));
    }
    set("domain.cells", Dice::list(cells));
    if (model == "plasma") draw_plasma(dice);
    if (model == "drift" || model == "flow") draw_particles(dice);
    if (model == "drift") {
      set("drift.speed", dice.of({"0", "0.1", "1", "40", "[2, 0, 0.1]", "[0, 40, 1]"}));
      set("drift.particle_bytes", dice.of({"64", "64", "72", "80", "88", "96", "200"}));
      set("drift.velocity", dice.vector(-1, 1));
    }
    if (model == "flow") {
      set("flow.field", dice.of({"taylor-green", "abc", "rotation", "uniform"}));
      set("flow.response_time", dice.of({"0", "0.3"}));
      set("flow.gravity", dice.vector(-2, 2));
      set("flow.diffusivity", dice.of({"0", "0.02"}));
      set("flow.ghost_width", dice.whole(1, 4));
    }
  }

  void draw_particles(Dice& dice) {
    set("domain.boundary", Dice::list(per_axis([&](int) {
          return dice.of({"periodic", "periodic", "periodic", "reflect", "absorb",
                          "[reflect, absorb]", "[absorb, reflect]"});
        })));
    set("particles.count", dice.of({"0", "3", "500", "4000"}));
    const auto part = [&](double least, double most) {
      return Dice::list(
          per_axis([&](int d) { return lower[d] + dice.real(least, most) * cells[d] * size[d]; }));
    };
    const std::string shape = dice.of({"uniform", "box", "gaussian"});
    set("particles.distribution", shape);
    if (shape == "box") {
      set("particles.lower", part(0, 0.3));
      set("particles.upper", part(0.3, 0.6));
    } else if (shape == "gaussian") {
      set("particles.center", part(0, 0.99));
      set("particles.sigma", dice.vector(0, 1));
    }
  }

  void draw_prk(Dice& dice) {
    const int side = 2 * dice.whole(1, 12);
    cells = {side, side, 1};
    set("particles.count", dice.of({"0", "3", "2000"}));
    set("prk.k", dice.whole(0, 9));
    set("prk.m", dice.whole(-9, 9));
    set("prk.rho", dice.real(0.3, 1.3));
  }

  void draw_md(Dice& dice) {
    cells = per_axis([&](int) { return dice.whole(3, 6); });
    set("domain.lower", dice.vector(-50, 50));
    set("domain.boundary",
        Dice::list(per_axis([&](int) { return dice.of({"periodic", "periodic", "reflect"}); })));
    set("time.dt", dice.of({"0.002", "0.01"}));
    set("md.density", dice.of({"0.001", "0.3", "0.8442"}));
    set("md.temperature", dice.of({"0", "1.44", "4"}));
    set("md.cutoff", dice.real(1.2, 2.5));
    if (dice.whole(0, 2) == 0) {
      set("md.droplet", fmt::format("{{lower: [0, 1, 1], upper: [2, 3, 2], vapor_spacing: {}}}",
                                    dice.whole(0, 2)));
    }
    has_skin = true;
  }

  void draw_plasma(Dice& dice) {
    const Int3 mode = per_axis([&](int d) { return dice.whole(0, (cells[d] - 1) / 2); });
    set("plasma.mode", Dice::list(mode));
    set("plasma.magnetic_field", dice.vector(-1, 1));
    for (int species = dice.whole(1, 3); species > 0; --species) {
      const std::string key = fmt::format("plasma.species.s{}.", species);
      set(key + "charge", dice.of({"-1", "2"}));
      set(key + "mass", dice.real(1, 5));
      set(key + "drift", dice.vector(-0.55, 0.55));
      set(key + "temperature", dice.of({"0", "0.01", "3"}));
      const int per_cell = dice.whole(1, 6);
      set(key + "per_cell", per_cell);
      if (per_cell > 3) set(key + "quiet", dice.of({"true", "false"}));
      if (mode != Int3{}) set(key + "perturbation", dice.real(-0.5, 0.5));
    }
  }

  template <class Value>
  void set(const std::string& key, const Value& value) {
    settings.push_back(fmt::format("{}={}", key, value));
  }

  Int3 cells{};
  Real3 lower{};
  Real3 size{};
  int steps = 0;
  bool has_skin = false;
  std::vector<std::string> settings;
};

/// A part of a run: on how many ranks, and with what settings that must not matter.
struct Leg {
  Leg(Dice& dice, const RandomProblem& problem, int most_ranks)
      : ranks(dice.whole(1, static_cast<int>(std::min<std::int64_t>(
                                most_ranks, Box{{}, problem.cells}.volume())))),
        settings(problem.settings) {
    settings.insert(settings.end(),
                    {"exchange.protocol=" + dice.of(protocol_names()),
                     "exchange.part_bytes=" + dice.of({"1024", "20000", "1e6"}),
                     "exchange.fan_out=" + dice.of({"2", "3", "8"}),
                     "exchange.gpu_aware=" +
                         dice.of({usual_gpu_aware() == GpuAware::on ? "on" : "auto", "off"}),
                     "balance.urgent=" + dice.of({"1.01", "1.12", "null"}),
                     "balance.min_cells=" + dice.of({"1", "2"})});
    if (problem.has_skin) settings.push_back("md.skin=" + dice.of({"0", "0.1", "0.4", "3"}));
    if (dice.whole(0, 3) > 0) {
      settings.push_back("balance.enabled=" + dice.of({"true", "true", "false"}));
      return;
    }
    Int3 grid{};
    ranks = 1;
    for (int k = 0, d = dice.whole(0, 2); k < 3; ++k, d = (d + 1) % 3) {
      grid[d] = dice.whole(1, std::min(problem.cells[d], most_ranks / ranks));
      ranks *= grid[d];
    }
    settings.push_back("domain.ranks=" + Dice::list(grid));
  }

  int ranks;
  std::vector<std::string> settings;
};

/// Runs up to a step on the first ranks, and returns the digest on the very first.
std::uint64_t run_leg(int ranks, const std::vector<std::string>& settings, int last_step,
                      const std::optional<std::string>& from,
                      const std::optional<std::string>& to) {
  const Communicator all = world();
  const Communicator comm = all.split_at(ranks);
  if (all.rank() >= ranks) return 0;
  Simulation simulation(comm, read_problem(comm, {"drawn.yaml", "{}", settings}, ranks));
  simulation.start(from);
  while (simulation.state().step < last_step) simulation.advance();
  simulation.settle();
  simulation.collect();
  if (to) write_checkpoint(*to, simulation.problem(), simulation.state());
  // A plasma that is drawn at random may well heat itself.
  const std::string failed = failed_checks(simulation);
  CHECK((failed.empty() || failed == "energy"));
  return compute_digest(simulation.state());
}

}  // namespace

TEST_CASE("a random config has the digest of its plain run on one rank", "[random]") {
  const Communicator comm = world();
  const char* wish = std::getenv("GODWIT_CASES");
  const int cases = wish != nullptr ? std::stoi(wish) : 50;
  const fs::path folder =
      comm.broadcast(fs::temp_directory_path() / fmt::format("godwit-random-{}", getpid()));
  const std::string checkpoint = folder / "checkpoint.h5";
  for (int seed = 0; seed < cases; ++seed) {
    Dice dice(seed);
    const RandomProblem problem(dice, builtin_models()[seed % builtin_models().size()].name);
    const Leg first(dice, problem, comm.size());
    const Leg second(dice, problem, comm.size());
    const int restart_step = dice.whole(0, problem.steps);
    CAPTURE(seed, first.ranks, first.settings, restart_step, second.ranks, second.settings);

    const std::uint64_t plain = run_leg(1, problem.settings, problem.steps, {}, {});
    spy.chaos = dice.whole(0, 2) == 0;
    run_leg(first.ranks, first.settings, restart_step, {}, checkpoint);
    const std::uint64_t digest =
        run_leg(second.ranks, second.settings, problem.steps, checkpoint, {});
    spy.chaos = false;
    CHECK((comm.rank() != 0 || digest == plain));
  }
  if (comm.rank() == 0) fs::remove_all(folder);
}

}  // namespace godwit::test
