#include "godwit/run/step_timer.hpp"

#include <algorithm>

namespace godwit {
namespace {

PhaseTime over_ranks(const Communicator& comm, std::string name, double seconds) {
  return {std::move(name), -comm.max(-seconds), comm.sum(seconds) / comm.size(), comm.max(seconds)};
}

}  // namespace

StepTimer::StepTimer(std::int64_t steps) : warm_up_(std::min<std::int64_t>(3, steps / 4)) {}

std::optional<Summary> StepTimer::advance(Simulation& simulation, bool wish_to_stop) {
  if (steps_++ == warm_up_) {
    simulation.state().phases.clear();
    seconds_ = 0;
    timed_particle_steps_ = 0;
    timed_steps_ = 0;
  }
  const auto particles = static_cast<double>(simulation.state().particle_count());
  const Stopwatch watch;
  const auto summary = simulation.advance(wish_to_stop);
  seconds_ += watch.seconds();
  ++timed_steps_;
  timed_particle_steps_ += particles;
  particle_steps_ += particles;
  return summary;
}

Timing StepTimer::timing(State& state) const {
  const Communicator& comm = state.comm;
  Timing timing;
  timing.steps = timed_steps_;
  timing.whole = over_ranks(comm, "step", seconds_);

  // The first rank's list of phases serves for all, so that all make the same collective calls.
  const std::vector<Phases::Entry> entries = state.phases.entries();
  double other = seconds_;
  for (std::size_t i = 0;; ++i) {
    const std::string name = comm.broadcast(i < entries.size() ? entries[i].name : "");
    if (name.empty()) break;
    timing.phases.push_back(over_ranks(comm, name, state.phases.seconds(name)));
    other -= state.phases.seconds(name);
  }
  timing.phases.push_back(over_ranks(comm, "other", other));

  const double sent = comm.sum(static_cast<double>(state.sent.particles));
  const auto per_rank_and_step = [&](std::int64_t count) {
    return comm.sum(static_cast<double>(count)) / comm.size() /
           static_cast<double>(std::max<std::int64_t>(steps_, 1));
  };
  timing.messages = per_rank_and_step(state.sent.traffic.messages);
  timing.bytes = per_rank_and_step(state.sent.traffic.bytes);
  timing.partners = per_rank_and_step(state.sent.partners);
  const double timed = comm.sum(timed_particle_steps_);
  if (const double all = comm.sum(particle_steps_); all > 0) {
    timing.particle_steps_per_s = timed / timing.whole.max;
    timing.migrated_fraction = sent / all;
  }
  return timing;
}

}  // namespace godwit
