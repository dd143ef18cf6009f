#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "godwit/run/simulation.hpp"

namespace godwit {

/// Seconds over all timed steps, among the ranks.
struct PhaseTime {
  std::string name;
  double min;
  double mean;
  double max;
};

struct Timing {
  std::int64_t steps = 0;  // those that were timed
  PhaseTime whole;
  std::vector<PhaseTime> phases;  // on each rank they add up to `whole`; the last is "other"
  double particle_steps_per_s = 0;
  // Means over all steps; the last three are of one rank's migration.
  double migrated_fraction = 0;
  double messages = 0;
  double bytes = 0;
  double partners = 0;
};

/// Times the steps of a run, leaving out the first few and all that happens between steps.
class StepTimer {
 public:
  explicit StepTimer(std::int64_t steps);

  /// `Simulation::advance`, timed.
  std::optional<Summary> advance(Simulation& simulation, bool wish_to_stop);

  /// Collective.
  Timing timing(State& state) const;

 private:
  std::int64_t warm_up_;
  std::int64_t steps_ = 0;
  std::int64_t timed_steps_ = 0;
  double seconds_ = 0;
  double timed_particle_steps_ = 0;  // of this rank
  double particle_steps_ = 0;
};

}  // namespace godwit
