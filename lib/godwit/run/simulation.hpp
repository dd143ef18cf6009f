#pragma once

#include <optional>

#include "godwit/run/balancing.hpp"
#include "godwit/run/node_memory.hpp"

namespace godwit {

/// A problem in motion, which writes nothing. Every call but the accessors is collective.
class Simulation {
 public:
  /// Takes the memory, or throws `InputError`.
  Simulation(const Communicator& comm, Problem problem);

  /// Sets up step 0, or restores a checkpoint and returns its path.
  std::optional<std::filesystem::path> start(const std::optional<std::string>& restart = {});

  /// Takes one step, and returns the summary of the one before, unless that has been collected.
  /// If any rank wishes to stop, all will after the next step.
  std::optional<Summary> advance(bool wish_to_stop = false);

  /// The summary of the current step, unless that has been collected. It waits for all ranks.
  std::optional<Summary> collect() { return diagnostics_.collect(); }

  /// Brings each particle to its owner, as files and checks need it. It changes no result.
  void settle();

  bool stopped() const { return stopped_; }
  bool done() const { return stopped_ || diagnostics_.failure() || state_.step >= problem_.steps; }

  /// All the checks that apply, for a state with this digest.
  std::vector<Check> checks(std::uint64_t digest) const;

  /// The most memory that the ranks of any one node have held together.
  std::int64_t peak_node_memory() { return memory_.peak(); }

  const Problem& problem() const { return problem_; }
  State& state() { return state_; }
  const State& state() const { return state_; }
  const Diagnostics& diagnostics() const { return diagnostics_; }
  const Balancing& balancing() const { return balancing_; }

 private:
  Problem problem_;
  State state_;
  Diagnostics diagnostics_;
  Balancing balancing_;
  NodeMemory memory_;
  bool stopped_ = false;
  std::int64_t last_timeline_step_ = 0;
};

}  // namespace godwit
