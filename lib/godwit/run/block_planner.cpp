#include "godwit/run/block_planner.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace godwit {
namespace {

/// Over so many steps the cost of any move is negligible, so a forecast need not look further.
constexpr std::int64_t longest_horizon = 1 << 15;
/// The fraction of a step that new blocks must save, beyond the noise of the samples.
constexpr double least_gain = 0.03;

/// The bytes that do not fit in memory, then the cost per step. Less is better.
using Score = std::pair<double, double>;

/// Compares new blocks with the current ones and with even ones, over one horizon.
struct BlockComparison {
  /// Nothing if the blocks are not worth moving to.
  std::optional<Score> score(const Outlook& blocks, bool are_even) const {
    const bool placed = request.delay.has_value();
    // Blocks that will be outgrown lead to another move, so they must repay one even if this move
    // is free. They must also repay the way back to even blocks, when they leave those.
    const double moved = std::max(blocks.moved, blocks.drifted);
    const int rebuilds = (placed ? 1 : 0) + (!to_the_end && (!placed || on_even_blocks) ? 1 : 0);
    const double move_cost =
        costs.crossing * moved + rebuilds * request.rebuild_scale * blocks.rebuild;
    const double cost =
        blocks.mean_step +
        (request.caution * move_cost + (to_the_end ? 0 : request.search_cost)) / steps;
    // Particles that drift across the old cuts would only have to be moved later instead.
    const double put_off = to_the_end ? 0 : costs.crossing * std::min(moved, stay.drifted) / steps;

    const bool beats_staying = cost - put_off < (1 - least_gain) * stay.mean_step;
    // The cells of a block that outgrows the caches can cost twice their estimate.
    const double risk = std::max(0.0, blocks.grid - even.grid);
    const bool beats_even =
        are_even || even.over_bytes > 0 || cost + risk < (1 - least_gain) * even.mean_step;
    // Particles may not fly straight, so blocks are not given up while they are still better.
    const bool too_early = placed && blocks.mean_step > (1 + least_gain) * stay.first_step;
    const bool pays = beats_staying && beats_even && !too_early;

    const bool relieves_memory = blocks.over_bytes < stay.over_bytes;
    if (blocks.over_bytes > 0 && !relieves_memory) return std::nullopt;
    const bool needed = request.urgent || (relieves_memory && !costs.memory_is_pooled);
    return pays || needed ? std::optional(Score{blocks.over_bytes, cost}) : std::nullopt;
  }

  const PlanRequest& request;
  const RankCosts& costs;
  double steps;
  bool to_the_end;  // of the run
  bool on_even_blocks;
  double least_gain;
  Outlook stay;
  Outlook even;
};

}  // namespace

BlockPlanner::BlockPlanner(const Communicator& comm, const Domain& domain, const CostModel& cuts,
                           RankCosts costs)
    : comm_(comm.duplicate()),
      domain_(domain),
      costs_(std::move(costs)),
      min_cells_(cuts.min_cells),
      balancer_(comm, domain.box(), cuts),
      even_(domain.box(), comm.size()) {}

std::vector<std::int64_t> BlockPlanner::horizons(const PlanRequest& request) {
  const std::int64_t most = std::clamp<std::int64_t>(request.steps_left, 1, longest_horizon);
  if (request.urgent) return {std::min<std::int64_t>(2, most)};
  // While the blocks follow a clump, it is enough to try the last horizon and one beside it.
  if (const auto last = last_horizon_; last && *last < most) {
    try_longer_ = !try_longer_;
    if (try_longer_) return {std::min(most, *last * 3 / 2 + 1), *last};
    return {*last, std::max<std::int64_t>(2, *last * 2 / 3)};
  }
  std::vector<std::int64_t> ladder{most};
  while (ladder.back() > 3) ladder.push_back(std::max<std::int64_t>(2, ladder.back() / 4));
  return ladder;
}

std::pair<Decomposition, Outlook> BlockPlanner::cut(const Forecast& forecast,
                                                    const Decomposition& current, bool placed) {
  const Box grid = domain_.box();
  MemoryLimit limit{costs_.capacity, costs_.particle_bytes,
                    costs_.grid_bytes(grid) / static_cast<double>(grid.volume())};
  // The balancer counts neither ghosts nor what a move holds twice, so it may need a lower limit.
  for (int attempts_left = 3;; limit.rank_bytes *= 0.75) {
    Decomposition blocks = balancer_.balance(forecast.samples(), current, limit);
    const Outlook outlook = forecast.assess(comm_, costs_, blocks, placed ? &current : nullptr);
    if (outlook.over_bytes == 0 || --attempts_left == 0) return {std::move(blocks), outlook};
  }
}

Glide BlockPlanner::mean_motion(std::span<const Tracer> tracers, double total_weight) const {
  Real3 mean{};
  for (const Tracer& tracer : tracers) {
    for (int d = 0; d < 3; ++d) mean[d] += tracer.move[d] * tracer.weight / total_weight;
  }
  MPI_Allreduce(MPI_IN_PLACE, mean.data(), 3, MPI_DOUBLE, MPI_SUM, comm_.get());
  // A sum of doubles may differ in its last bit between ranks.
  MPI_Bcast(mean.data(), 3, MPI_DOUBLE, 0, comm_.get());
  return {per_axis([&](int d) { return std::isfinite(mean[d]) ? mean[d] : 0; })};
}

std::int64_t BlockPlanner::room_to_glide(const Decomposition& blocks, const Glide& glide) const {
  const Box block = blocks.block(comm_.rank());
  double steps = 1e15;
  for (int d = 0; d < 3; ++d) {
    const double speed = glide.cells_per_step[d];
    const bool at_edge_ahead = speed > 0 ? block.upper[d] == domain_[d].cells : block.lower[d] == 0;
    if (speed == 0 || !at_edge_ahead || block.extent(d) == domain_[d].cells) continue;
    steps = std::min(steps, std::max(0, block.extent(d) - min_cells_) / std::fabs(speed));
  }
  return -comm_.max(-static_cast<std::int64_t>(steps));
}

std::optional<Plan> BlockPlanner::plan(std::span<const Tracer> tracers,
                                       const Decomposition& current, const PlanRequest& request) {
  const bool placed = request.delay.has_value();
  const Decomposition* const holding = placed ? &current : nullptr;
  const double first = request.delay.value_or(0);
  const auto ranks = static_cast<double>(comm_.size());
  double weight = 0;
  for (const Tracer& tracer : tracers) weight += tracer.weight;
  weight = static_cast<double>(comm_.sum(static_cast<std::int64_t>(std::llround(weight))));
  const double ideal_step = costs_.step + costs_.of_grid(even_.block(0)) + weight / ranks;
  const auto sampled = static_cast<double>(comm_.sum(std::int64_t{std::ssize(tracers)}));
  const double noise = std::min(1 / std::sqrt(sampled / ranks + 1), 0.03);
  const Glide glide = request.may_glide && !request.urgent ? mean_motion(tracers, weight) : Glide{};

  std::optional<Plan> best;
  Score best_score;
  for (const std::int64_t horizon : horizons(request)) {
    const auto steps = static_cast<double>(horizon);
    const Forecast forecast(domain_, tracers, first, steps);
    const Outlook stay = forecast.assess(comm_, costs_, current, holding);
    const BlockComparison comparison{
        .request = request,
        .costs = costs_,
        .steps = steps,
        .to_the_end = horizon >= std::min(request.steps_left, longest_horizon),
        .on_even_blocks = current == even_,
        .least_gain = least_gain + noise,
        .stay = stay,
        .even = current == even_ ? stay : forecast.assess(comm_, costs_, even_, holding)};
    const auto consider = [&](Plan plan, const Outlook& outlook) {
      if (plan.blocks == current && !plan.glide.moves()) return;
      const auto score = comparison.score(outlook, plan.blocks == even_ && !plan.glide.moves());
      if (!score || (best && best_score <= *score)) return;
      plan.expected = {
          horizon, outlook.peak_work, outlook.rebuild,
          std::max(stay.mean_step, comparison.even.mean_step) / std::max(stay.first_step, 1.0)};
      best = std::move(plan);
      best_score = *score;
    };

    auto [fitted, outlook] = cut(forecast, current, placed);
    consider({std::move(fitted), {}}, outlook);
    if (!request.urgent) consider({even_, {}}, comparison.even);
    if (glide.shift(steps) != Int3{}) {
      auto [gliding, ahead] = cut(Forecast(domain_, tracers, first, steps, glide), current, placed);
      ahead.mean_step += costs_.step;  // for telling the router the new cuts
      const std::int64_t room = room_to_glide(gliding, glide);
      if (room >= horizon) consider({std::move(gliding), {}, glide, room}, ahead);
    }

    // Blocks that are balanced for this long leave nothing for a shorter horizon to gain.
    const auto [over_bytes, cost] = best ? best_score : Score{stay.over_bytes, stay.mean_step};
    if (over_bytes == 0 && cost < ideal_step * (1 + least_gain + 4 * noise)) break;
  }
  // A glide needs few searches, so the next one can afford to try all horizons.
  last_horizon_ = best && !best->glide.moves() ? std::optional(best->expected.steps) : std::nullopt;
  return best;
}

}  // namespace godwit
