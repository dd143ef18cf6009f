#pragma once

#include <optional>

#include "godwit/run/diagnostics.hpp"
#include "godwit/run/problem.hpp"

namespace godwit {

/// A problem in motion, without files or printing. Every call is collective.
class Simulation {
 public:
  /// Takes the memory, or throws `InputError`.
  Simulation(const Communicator& comm, Problem problem);

  /// Sets up step 0.
  void initialize();

  /// Takes one step, and returns the summary of the one before.
  Summary advance();

  /// The summary of the current step. It waits, so it is for the end of a run.
  Summary finish();

  /// All the checks that apply, for a state with this digest.
  std::vector<Check> checks(std::uint64_t digest) const;

  const Problem& problem() const { return problem_; }
  State& state() { return state_; }
  const State& state() const { return state_; }
  const Diagnostics& diagnostics() const { return diagnostics_; }

 private:
  std::optional<Summary> submit();

  Problem problem_;
  State state_;
  Diagnostics diagnostics_;
};

}  // namespace godwit
