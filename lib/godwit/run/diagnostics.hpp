#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "godwit/comm/reduction.hpp"
#include "godwit/models/model.hpp"

namespace godwit {

/// The global sums and maxima of one step.
struct Summary {
  std::int64_t step;
  double time;
  std::int64_t particles;
  double imbalance;  // the most particles on a rank over the mean
  std::int64_t absorbed;
  bool measured;                   // whether the step has a row in the table
  std::span<const double> values;  // of the table's quantities; valid until the next summary
};

/// How the work of one step lay on the ranks.
struct Load {
  double imbalance;  // the largest cost over the mean
  double seconds;    // on the slowest rank
  double mean_cost;
};

/// What a rank adds to a step's reduction, besides what is in its state.
struct RankStatus {
  bool measure = false;  // for a row of the table; all ranks must say the same
  bool wish_to_stop = false;
  double cost = 0;
  double seconds = 0;
};

/// Takes each step's sums and maxima in one nonblocking reduction, and hands them out a step later.
class Diagnostics {
 public:
  /// Collective. `use_window` is that of `LaggedReduction`.
  Diagnostics(const Communicator& comm, const Model& model, History& history,
              bool use_window = false);

  std::vector<std::string> quantity_names() const;

  /// Collective. Starts the reduction for the state's step. The one before must have been
  /// collected.
  void submit(const State& state, const RankStatus& status);

  /// Collective. The summary of the step that was submitted last, unless it has been collected.
  std::optional<Summary> collect();

  /// Whether any rank wished to stop in a step that has been collected.
  bool stop_wished() const { return stop_wished_; }
  /// The model's watch, if it has failed in a step that has been collected.
  const std::optional<Check>& failure() const { return failure_; }
  /// That of the step that was collected last.
  const Load& load() const { return load_; }
  /// The most particles on a rank over the mean, at the worst of the steps that were collected.
  double worst_imbalance() const { return worst_imbalance_; }

 private:
  bool watched(std::int64_t step) const;
  bool sampled(std::int64_t step) const;
  /// Turns the sums of the quantities [first, last) into values, and returns those.
  std::span<const double> decode(std::span<const Tally> sums, std::size_t first, std::size_t last,
                                 std::int64_t step);

  const Model* model_;
  History* history_;
  std::vector<Quantity> quantities_;  // those of the table, the model's others, then its signals
  std::size_t columns_;
  std::size_t first_signal_;
  std::vector<Tally> terms_;
  std::vector<double> values_;
  LaggedReduction reduction_;
  std::optional<std::int64_t> pending_step_;
  bool pending_measured_ = false;
  bool stop_wished_ = false;
  std::optional<Check> failure_;
  int ranks_;
  Load load_{1, 0, 0};
  double worst_imbalance_ = 1;
};

}  // namespace godwit
