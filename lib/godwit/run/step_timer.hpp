#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "godwit/run/simulation.hpp"

namespace godwit {

/// The seconds that a phase took in all timed steps: the least, mean and most over the ranks.
struct PhaseTime {
  std::string name;
  double min = 0;
  double mean = 0;
  double max = 0;
};

/// Sums over steps, so that those of several jobs can be added.
struct Timing {
  Timing& operator+=(const Timing& more);

  /// The figure of merit.
  double particle_steps_per_s() const { return steps > 0 ? timed_particle_steps / whole.max : 0; }
  double migrated_fraction() const { return particle_steps > 0 ? migrated / particle_steps : 0; }
  double per_step(double sum) const {
    return all_steps > 0 ? sum / static_cast<double>(all_steps) : 0;
  }

  // Sums over the steps that were timed.
  std::int64_t steps = 0;
  PhaseTime whole{"step"};
  std::vector<PhaseTime> phases;  // on each rank they add up to `whole`; the last is "other"
  double timed_particle_steps = 0;
  // Sums over all steps. Messages, bytes and partners are those of a rank's migration, as a mean
  // over the ranks.
  std::int64_t all_steps = 0;
  double particle_steps = 0;
  double migrated = 0;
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

  /// A GPU may still be at work on the last step. This waits for that as part of the step, before
  /// anything that is not timed would.
  void wait_for_device();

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
