// The trigger is given made-up loads and times. A step takes one second, a balanced rank has a cost
// of 1e6, and a search is thought to cost as much.
#include "godwit/run/balance_trigger.hpp"

#include "support.hpp"

namespace godwit::test {
namespace {

constexpr int never = 10'000;

struct Trigger : BalanceTrigger {
  explicit Trigger(std::optional<double> urgent = {}) : BalanceTrigger(0, 1e6, urgent) {}

  int steps_until_due(double imbalance, std::int64_t left = 1'000'000, double seconds = 1) {
    int steps = 1;
    while (steps < never && !(request = due({imbalance, seconds, 1e6}, left))) ++steps;
    return steps;
  }

  /// A move that takes a second, to blocks that are cut for ten steps.
  void move() {
    searched(0.5, /*found=*/true);
    moved({.steps = 10, .peak_work = 2e6, .rebuild = 1e6, .slowdown_without = 1.5}, 1);
  }

  std::optional<PlanRequest> request;
};

}  // namespace

TEST_CASE("no search is due for a small imbalance, or at the end of a run", "[serial]") {
  CHECK(Trigger().steps_until_due(1.02) == never);
  CHECK(Trigger().steps_until_due(1.5, 0) == never);
  CHECK(Trigger().steps_until_due(1.5, 2) == never);
  CHECK_FALSE(Trigger(1.12).due({1.3, 1, /*mean_cost=*/10}, 1000));
  CHECK(Trigger().steps_until_due(1.5) <= 3);
}

TEST_CASE("a search before any step has been timed still has its cost", "[serial]") {
  Trigger trigger;
  trigger.searched(5, /*found=*/false);
  CHECK(trigger.steps_until_due(1.5) > 10);
}

TEST_CASE("the wait doubles while searches find nothing", "[serial]") {
  Trigger trigger;
  trigger.steps_until_due(2);
  for (const int searches_lost : {2, 4, 8, 16, 32, 64, 128, 128}) {
    trigger.searched(1, /*found=*/false);
    // Each step loses half a second.
    CHECK(trigger.steps_until_due(2) == Approx(2 * searches_lost).margin(1));
  }
}

TEST_CASE("searches that find nothing take at most 2% of a run of any length", "[serial]") {
  for (const int steps : {10, 60, 300, 5000}) {
    Trigger trigger;
    double wasted = 0;
    for (int left = steps - 1; left >= 0; --left) {
      if (!trigger.due({2, 1, 1e6}, left)) continue;
      trigger.searched(0.5, /*found=*/false);
      wasted += 0.5;
    }
    CHECK(wasted <= 0.02 * steps);
    CHECK((wasted > 0) == (steps > 10));
  }
}

TEST_CASE("new blocks last as long as they were cut for, unless the forecast fails", "[serial]") {
  Trigger trigger;
  trigger.steps_until_due(1.5);
  trigger.move();
  CHECK(trigger.steps_until_due(1.5) == 10);
  CHECK(trigger.request.value().rebuild_scale == Approx(1.5));
  trigger.move();
  CHECK(trigger.steps_until_due(3) == 1);
}

TEST_CASE("a move that does harm makes the next ones repay more, for a while", "[serial]") {
  Trigger trigger;
  trigger.steps_until_due(1.5);
  const auto caution_after_move = [&](double step_seconds) {
    trigger.move();
    trigger.steps_until_due(1.5, 1'000'000, step_seconds);
    return trigger.request.value().caution;
  };
  CHECK(caution_after_move(1) == 1);
  CHECK(caution_after_move(2) == 2);
  CHECK(caution_after_move(4) == 4);
  CHECK(caution_after_move(1) == 2);
  trigger.steps_until_due(1.5, /*left=*/1);
  trigger.steps_until_due(1.5);
  CHECK(trigger.request.value().caution == 1);
}

TEST_CASE("an urgent move is due when the imbalance has grown by the given factor", "[serial]") {
  Trigger trigger(1.12);
  CHECK(trigger.steps_until_due(1.5, 1) == 1);
  CHECK(trigger.request.value().urgent);
  trigger.searched(100, /*found=*/false);
  CHECK(trigger.steps_until_due(1.5, 1) == never);
  CHECK(trigger.steps_until_due(1.7, 1) == 1);
}

}  // namespace godwit::test
