#include "godwit/run/balance_trigger.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace godwit {
namespace {

constexpr double most_patience = 128;
/// Searches that find nothing may take this much of a run.
constexpr double most_waste = 0.02;

}  // namespace

void BalanceTrigger::time_step(const Load& load) {
  elapsed_ += load.seconds;
  if (trial_) {
    trial_->spent += load.seconds;
    if (++trial_->steps == 1) return;  // That step may have moved the particles.
  }
  // The first steps are slow, and any step may be interrupted, so the mean falls faster than it
  // rises.
  const auto follow = [](double& mean, double value) {
    mean = mean == 0 || 2 * value < mean ? value : mean + (std::min(value, 2 * mean) - mean) / 4;
  };
  follow(step_seconds_, load.seconds);
  follow(unit_seconds_, load.seconds / (load.imbalance * load.mean_cost + step_cost_));
}

void BalanceTrigger::judge_move() {
  const auto trial = std::exchange(trial_, std::nullopt);
  if (!trial) return;
  const double harm = trial->spent - 1.03 * trial->step_without * static_cast<double>(trial->steps);
  caution_ = harm > 0 ? 2 * caution_ : std::max(1.0, caution_ / 2);
  doubt_ = harm > 0 ? doubt_ + 32 * (harm + trial->move_seconds) : doubt_ / 2;
}

std::optional<PlanRequest> BalanceTrigger::due(const Load& load, std::int64_t steps_left) {
  if (load.seconds > 0) time_step(load);
  if (--expected_.steps <= 0) judge_move();

  // The load is a step old, so go by where it is heading.
  const double now = load.imbalance;
  const double heading = now + (least_imbalance_ ? std::max(0.0, now - last_imbalance_) : 0);
  last_imbalance_ = now;
  least_imbalance_ = std::min(now, least_imbalance_.value_or(now));
  // Counts scatter by their square root even in a uniform problem.
  const double tolerated = 1 + std::max(0.05, 4.5 / std::sqrt(load.mean_cost + 1));
  if (steps_left <= 0) return std::nullopt;
  // Blocks that were cut for the next steps can go bad sooner than a load would show it.
  const bool outlived = last_search_found_ && expected_.steps <= 0;
  if (urgent_ && (outlived || heading >= std::max(tolerated, *urgent_ * *least_imbalance_))) {
    trial_.reset();
    return PlanRequest{.steps_left = steps_left, .urgent = true};
  }

  if (heading < tolerated) return std::nullopt;
  const double loss = unit_seconds_ * (heading - 1) * load.mean_cost;
  lost_ += loss;
  doubt_ = std::max(0.0, doubt_ - loss);
  if (doubt_ == 0) caution_ = 1;

  const double search = search_seconds_.value_or(guessed_search_cost_ * unit_seconds_);
  const auto left = static_cast<double>(steps_left);
  const bool as_expected = expected_.steps > 0 && now * load.mean_cost < 1.15 * expected_.peak_work;
  if (lost_ <= (as_expected ? most_patience : patience_) * search || loss * left <= 2 * search ||
      wasted_ + search > most_waste * (elapsed_ + step_seconds_ * left)) {
    return std::nullopt;
  }
  judge_move();
  // With `urgent`, the user has asked for low imbalance rather than for speed.
  return PlanRequest{.steps_left = steps_left,
                     .urgent = urgent_.has_value(),
                     .search_cost = search / unit_seconds_,
                     .rebuild_scale = rebuild_scale_,
                     .caution = caution_};
}

void BalanceTrigger::searched(double seconds, bool found) {
  // One search that was interrupted must not put off all others.
  // Before any step has been timed there is nothing to compare it with.
  const double expected = search_seconds_.value_or(guessed_search_cost_ * unit_seconds_);
  search_seconds_ = expected > 0 ? std::min(seconds, 2 * expected) : seconds;
  if (!found) wasted_ += *search_seconds_;
  patience_ = found ? 1 : std::min(2 * patience_, most_patience);
  last_search_found_ = found;
  lost_ = 0;
  expected_ = {};
  least_imbalance_.reset();
}

void BalanceTrigger::moved(const Expectation& expected, double seconds) {
  expected_ = expected;
  if (unit_seconds_ == 0) return;  // An urgent move may come before any step has been timed.
  rebuild_scale_ = std::min(seconds / (unit_seconds_ * expected.rebuild), 4 * rebuild_scale_);
  trial_ = Trial{.step_without = step_seconds_ * expected.slowdown_without,
                 .spent = search_seconds_.value_or(0) + seconds,
                 .move_seconds = seconds};
}

}  // namespace godwit
