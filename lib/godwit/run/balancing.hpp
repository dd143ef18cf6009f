#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "godwit/run/balance_trigger.hpp"
#include "godwit/run/problem.hpp"

namespace godwit {

/// Keeps a state's blocks balanced, if the problem asks for that. Every call is collective, unless
/// it says otherwise.
class Balancing {
 public:
  Balancing(const Problem& problem, const State& state);

  /// Reads the positions of the particles [first, first + count) of some list.
  using Positions = std::function<std::vector<Real3>(std::int64_t first, std::int64_t count)>;

  /// Samples this rank's even share of a list of `count` particles, whose moves are guessed from
  /// the model's hints. The samples come in runs of `run`, spread over the share; longer runs read
  /// a file in fewer places. It does not communicate.
  std::vector<Tracer> sample(const State& state, std::int64_t count, std::int64_t run,
                             const Positions& positions) const;

  /// Chooses the blocks for particles that are yet to be placed, from the samples of all ranks.
  /// Returns whether the blocks have changed.
  bool fit(State& state, std::span<const Tracer> tracers, std::int64_t steps_left);

  /// Before a step: has it take the particles to new blocks, if any are planned.
  void prepare_step(State& state);
  /// After a step, with the load of the one before: completes a move, or plans one if that is due.
  void follow(State& state, Model& model, const Load& load, std::int64_t steps_left);

  /// This rank's cost, in particles. It does not communicate.
  double cost(const State& state) const;
  std::int64_t rebalances() const { return rebalances_; }

 private:
  /// The move in a step, in cells, of the `number`th sampled particle if its velocity is not known.
  Real3 guess_move(const Domain& domain, const Real3& position, std::uint64_t number) const;
  std::vector<Tracer> sample_stores(const State& state, const Model& model) const;

  Hints hints_;
  RankCosts costs_;
  BalanceTrigger trigger_;
  bool urgent_start_;
  bool may_glide_;
  std::optional<BlockPlanner> planner_;
  std::optional<Plan> plan_;           // that the blocks last moved to, or are about to
  std::int64_t plan_step_ = 0;         // the steps since then; -1 while that move is yet to come
  std::optional<Decomposition> next_;  // the blocks that the current step takes the particles to
  std::int64_t rebalances_ = 0;
};

}  // namespace godwit
