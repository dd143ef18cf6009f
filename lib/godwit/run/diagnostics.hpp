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
  /// `measure`. Returns the summary of the step that was submitted before, if there is one.
  std::optional<Summary> submit(const State& state, bool measure);

  /// Collective. Waits for the summary of the step that was submitted last.
  std::optional<Summary> collect();

 private:
  const Model* model_;
  std::vector<Quantity> quantities_;
  std::vector<Tally> terms_;
  std::vector<double> values_;
  LaggedReduction reduction_;
  std::optional<std::int64_t> pending_step_;
  bool pending_measured_ = false;
};

}  // namespace godwit
