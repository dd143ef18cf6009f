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
  std::int64_t most_on_a_rank;
  std::int64_t absorbed;
  bool measured;                   // whether the model's quantities were taken on this step
  std::span<const double> values;  // of the quantities; valid until the next summary
};

/// Takes each step's sums and maxima in one nonblocking reduction, and hands them out a step later.
class Diagnostics {
 public:
  /// Collective.
  Diagnostics(const Communicator& comm, const Model& model);

  std::vector<std::string> quantity_names() const;

  /// Collective. Starts the reduction for the state's step, with the model's quantities if
  /// `measure`. The one before must have been collected.
  void submit(const State& state, bool measure, bool wish_to_stop);

  /// Collective. The summary of the step that was submitted last, unless it has been collected.
  std::optional<Summary> collect();

  /// Whether any rank wished to stop in a step that has been collected.
  bool stop_wished() const { return stop_wished_; }

 private:
  const Model* model_;
  std::vector<Quantity> quantities_;
  std::vector<Tally> terms_;
  std::vector<double> values_;
  LaggedReduction reduction_;
  std::optional<std::int64_t> pending_step_;
  bool pending_measured_ = false;
  bool stop_wished_ = false;
};

}  // namespace godwit
