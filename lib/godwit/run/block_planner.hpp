#pragma once

#include <cstdint>
#include <optional>

#include "godwit/run/forecast.hpp"

namespace godwit {

/// The circumstances of a search for better blocks. Costs are in particles, as in a `Forecast`.
struct PlanRequest {
  std::int64_t steps_left = 0;
  /// Steps until the particles would be on the new blocks; none if they are yet to be placed.
  std::optional<int> delay{};
  bool urgent = false;       // Any better blocks will do, whatever it costs to move to them.
  bool may_glide = false;    // Blocks are so cheap to move that they may do so on every step.
  double search_cost = 0;    // of this search, and so of the next
  double rebuild_scale = 1;  // a rebuild's measured cost over its estimate
  double caution = 1;        // the factor by which a move must repay its cost
};

/// What is expected of new blocks.
struct Expectation {
  std::int64_t steps = 0;  // for which they are cut
  double peak_work = 0;    // on any rank in those steps
  double rebuild = 0;      // the estimate, before `rebuild_scale`
  /// What those steps would have cost on the old blocks or on even ones, whichever are worse, over
  /// the cost of a step now.
  double slowdown_without = 1;
};

struct Plan {
  Decomposition blocks;
  Expectation expected;
  Glide glide{};
  std::int64_t glide_steps = 0;  // after which a block would get too thin
};

/// Finds blocks that repay the cost of moving to them. It cuts for the next few steps, for more,
/// and so on up to the whole run, and takes the blocks that cost least per step, the move included.
/// It reads no clock.
class BlockPlanner {
 public:
  /// Collective.
  BlockPlanner(const Communicator& comm, const Domain& domain, const CostModel& cuts,
               RankCosts costs);

  /// Collective. Tracers may be on any rank. Returns nothing if the current blocks are best.
  std::optional<Plan> plan(std::span<const Tracer> tracers, const Decomposition& current,
                           const PlanRequest& request);

 private:
  /// The numbers of steps to cut for, from the most to the fewest.
  std::vector<std::int64_t> horizons(const PlanRequest& request);
  /// Collective. Blocks for a forecast, which fit in memory if the balancer can find such.
  std::pair<Decomposition, Outlook> cut(const Forecast& forecast, const Decomposition& current,
                                        bool placed);
  /// Collective. The glide that keeps up with the tracers' centre of mass.
  Glide mean_motion(std::span<const Tracer> tracers, double total_weight) const;
  /// Collective. For how many steps blocks can glide before one at the grid's edge gets too thin.
  std::int64_t room_to_glide(const Decomposition& blocks, const Glide& glide) const;

  Communicator comm_;
  Domain domain_;
  RankCosts costs_;
  int min_cells_;
  Balancer balancer_;
  Decomposition even_;
  std::optional<std::int64_t> last_horizon_;  // if the last search made a plan
  bool try_longer_ = false;
};

}  // namespace godwit
