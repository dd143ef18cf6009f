#pragma once

#include <cstdint>
#include <optional>

#include "godwit/run/block_planner.hpp"
#include "godwit/run/diagnostics.hpp"

namespace godwit {

/// Decides from the ranks' loads and times when a search for better blocks is worth its cost, and
/// checks whether the moves have helped. It sees only reduced values, so every rank decides alike.
class BalanceTrigger {
 public:
  /// Costs are in particles: that of a step with nothing to do, and a guess at that of a search.
  /// When the imbalance has grown by the factor `urgent`, blocks move whatever that costs.
  BalanceTrigger(double step_cost, double search_cost, std::optional<double> urgent = {})
      : step_cost_(step_cost), guessed_search_cost_(search_cost), urgent_(urgent) {}

  /// What to search for now, if anything. Call it with each step's load, in order.
  std::optional<PlanRequest> due(const Load& load, std::int64_t steps_left);

  /// After a search, with its time on the slowest rank.
  void searched(double seconds, bool found);
  /// After the move that a search has led to, with the time to move the fields and plan the halos.
  void moved(const Expectation& expected, double seconds);
  /// After blocks were chosen for particles that were yet to be placed.
  void placed(const Expectation& expected) { expected_ = expected; }

 private:
  /// The steps since a move, until it is judged.
  struct Trial {
    double step_without;  // the seconds that a step would have taken without it
    double spent;         // on the search, the move and the steps
    double move_seconds;
    std::int64_t steps = 0;
  };

  void time_step(const Load& load);
  void judge_move();

  double step_cost_;
  double guessed_search_cost_;
  std::optional<double> urgent_;

  // Times, in seconds.
  double step_seconds_ = 0;  // a running mean
  double unit_seconds_ = 0;  // of one unit of cost
  double elapsed_ = 0;
  std::optional<double> search_seconds_;
  double lost_ = 0;    // to imbalance, since the last search
  double wasted_ = 0;  // on searches that found nothing
  double doubt_ = 0;   // that imbalance must yet cost before the caution is dropped

  double patience_ = 1;  // searches' worth of lost time to wait for
  double caution_ = 1;
  double rebuild_scale_ = 1;
  Expectation expected_;  // of the current blocks; its steps count down
  std::optional<Trial> trial_;

  std::optional<double> least_imbalance_ = 1;  // since the last search
  double last_imbalance_ = 1;
  bool last_search_found_ = false;
};

}  // namespace godwit
