#include "godwit/run/step_timer.hpp"

#include <algorithm>

namespace godwit {
namespace {

PhaseTime over_ranks(const Communicator& comm, std::string name, double seconds) {
  return {std::move(name), -comm.max(-seconds), comm.sum(seconds) / comm.size(), comm.max(seconds)};
}

void add(PhaseTime& time, const PhaseTime& more) {
  time.min += more.min;
  time.mean += more.mean;
  time.max += more.max;
}

}  // namespace

Timing& Timing::operator+=(const Timing& more) {
  steps += more.steps;
  add(whole, more.whole);
  for (const PhaseTime& phase : more.phases) {
    const auto known = std::find_if(phases.begin(), phases.end(),
                                    [&](const PhaseTime& p) { return p.name == phase.name; });
    add(known != phases.end() ? *known : phases.emplace_back(PhaseTime{phase.name}), phase);
  }
  const auto other = std::ranges::find(phases, "other", &PhaseTime::name);
  if (other != phases.end()) std::rotate(other, other + 1, phases.end());
  timed_particle_steps += more.timed_particle_steps;
  all_steps += more.all_steps;
  particle_steps += more.particle_steps;
  migrated += more.migrated;
  messages += more.messages;
  bytes += more.bytes;
  partners += more.partners;
  return *this;
}

StepTimer::StepTimer(std::int64_t steps) : warm_up_(std::min<std::int64_t>(3, steps / 4)) {}

std::optional<Summary> StepTimer::advance(Simulation& simulation, bool wish_to_stop) {
  if (steps_++ == warm_up_) {
    wait_for_device();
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

void StepTimer::wait_for_device() {
  if (!on_gpu) return;
  const Stopwatch watch;
  fence();
  seconds_ += watch.seconds();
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

  const auto per_rank = [&](std::int64_t count) {
    return comm.sum(static_cast<double>(count)) / comm.size();
  };
  timing.timed_particle_steps = comm.sum(timed_particle_steps_);
  timing.all_steps = steps_;
  timing.particle_steps = comm.sum(particle_steps_);
  timing.migrated = comm.sum(static_cast<double>(state.sent.particles));
  timing.messages = per_rank(state.sent.traffic.messages);
  timing.bytes = per_rank(state.sent.traffic.bytes);
  timing.partners = per_rank(state.sent.partners);
  return timing;
}

}  // namespace godwit
