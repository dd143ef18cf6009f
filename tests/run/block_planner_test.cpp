#include "godwit/run/block_planner.hpp"

#include "support.hpp"

namespace godwit::test {
namespace {

constexpr int line_cells = 4000;

Domain line_domain() { return make_domain({line_cells, 1, 1}, {0, 0, 0}, {line_cells, 1, 1}); }

/// Plans for 1e6 particles that fill the cells [0, width) of a periodic line, and move alike.
struct Line {
  explicit Line(double clump_width = 400, double clump_speed = 0)
      : width(clump_width), speed(clump_speed) {
    costs.crossing = 10;
    costs.rebuild = 1e4;
  }

  std::optional<Plan> plan(const PlanRequest& request) const { return plan(request, even); }
  std::optional<Plan> plan(const PlanRequest& request, const Decomposition& current) const {
    constexpr int count = 4000;
    std::vector<Tracer> tracers;
    tracers.reserve(count);
    for (int k = 0; k < count; ++k) {
      const double along = (k + (comm.rank() + 0.5) / comm.size()) / count;
      tracers.push_back(
          {{width * along, 0.5, 0.5}, {speed, 0, 0}, 250.0F / static_cast<float>(comm.size())});
    }
    return BlockPlanner(comm, domain, {.cell_cost = costs.cell}, costs)
        .plan(tracers, current, request);
  }

  double width;
  double speed;
  RankCosts costs;
  Communicator comm = world();
  Domain domain = line_domain();
  Decomposition even{domain.box(), comm.size()};
};

}  // namespace

TEST_CASE("blocks are cut for where a clump will be", "[balance]") {
  const Line line(400, 0.5);
  const Plan plan = line.plan({.steps_left = 5000, .delay = 1, .search_cost = 1e6}).value();
  const auto steps = static_cast<double>(plan.expected.steps);
  CHECK(steps > 10);
  const double share = line.width / line.comm.size();
  CHECK(plan.blocks.block(0).upper[0] ==
        Approx(share + line.speed * steps / 2).margin(0.15 * share));
  CHECK(plan.blocks.block(0).upper[0] > share + 1);
}

TEST_CASE("blocks stay when a move cannot repay its cost", "[balance]") {
  CHECK(Line().plan({.steps_left = 200, .delay = 1}));
  // Too few steps are left.
  CHECK_FALSE(Line().plan({.steps_left = 2, .delay = 1}));
  // The clump outruns any cuts.
  CHECK_FALSE(Line(20, 137).plan({.steps_left = 200, .delay = 1}));
  // The fields are too costly to move, by their estimate or by measurement.
  Line heavy;
  heavy.costs.rebuild_cell = 1e6;
  CHECK_FALSE(heavy.plan({.steps_left = 200, .delay = 1}));
  CHECK_FALSE(Line().plan({.steps_left = 200, .delay = 1, .rebuild_scale = 1e5}));
  // Earlier moves have done harm.
  CHECK_FALSE(Line().plan({.steps_left = 200, .delay = 1, .caution = 64}));
  CHECK(Line().plan({.steps_left = 2, .delay = 1, .urgent = true}));
}

TEST_CASE("blocks become even again when a clump cannot be followed", "[balance]") {
  const Decomposition skewed = Line().plan({.steps_left = 200}).value().blocks;
  Line fast(20, 137);
  fast.costs.cell = 1000;
  const Plan plan = fast.plan({.steps_left = 200, .delay = 1}, skewed).value();
  CHECK(plan.blocks.block(fast.comm.rank()).extent(0) ==
        Approx(line_cells / fast.comm.size()).epsilon(0.3));
}

TEST_CASE("no rank is given more cells than its memory holds", "[balance]") {
  Line line(1500);
  line.costs.grid_bytes = [](const Box& block) { return 100.0 * block.extent(0); };
  const auto longest = [&](const Plan& plan) {
    return line.comm.max(std::int64_t{plan.blocks.block(line.comm.rank()).extent(0)});
  };
  CHECK(longest(line.plan({.steps_left = 200}).value()) > 2600);
  line.costs.capacity = 100 * 2600;
  for (const bool forced : {false, true}) {
    CHECK(longest(line.plan({.steps_left = 200, .urgent = forced}).value()) <= 2600);
  }
}

TEST_CASE("particles that do not fit a rank's own memory are moved, whatever that costs",
          "[balance]") {
  Line line;
  line.costs.rebuild = 1e12;
  line.costs.particle_bytes = 1;
  line.costs.capacity = 0.7e6;
  const Plan plan = line.plan({.steps_left = 200, .delay = 1}).value();
  CHECK(plan.expected.peak_work < 0.7e6);
  line.costs.memory_is_pooled = true;
  CHECK_FALSE(line.plan({.steps_left = 200, .delay = 1}));
}

}  // namespace godwit::test
