#include "godwit/run/totals.hpp"

#include <algorithm>

#include "godwit/config/text.hpp"
#include "godwit/io/memory.hpp"

namespace godwit {
namespace {

/// Calls `visit` with the key and the value of every number but those of the phases.
void for_each_number(auto& totals, const auto& visit) {
  visit("jobs", totals.jobs);
  visit("timed_steps", totals.timing.steps);
  visit("timed_seconds_min", totals.timing.whole.min);
  visit("timed_seconds_mean", totals.timing.whole.mean);
  visit("timed_seconds_max", totals.timing.whole.max);
  visit("timed_particle_steps", totals.timing.timed_particle_steps);
  visit("steps", totals.timing.all_steps);
  visit("particle_steps", totals.timing.particle_steps);
  visit("migrated", totals.timing.migrated);
  visit("messages", totals.timing.messages);
  visit("bytes", totals.timing.bytes);
  visit("partners", totals.timing.partners);
  visit("start_seconds", totals.files.start);
  visit("snapshot_seconds", totals.files.snapshots.writing);
  visit("snapshot_verifying_seconds", totals.files.snapshots.verifying);
  visit("checkpoint_seconds", totals.files.checkpoints.writing);
  visit("checkpoint_verifying_seconds", totals.files.checkpoints.verifying);
  visit("copying_seconds", totals.files.copying);
  visit("track_seconds", totals.files.tracks);
  visit("rebalances", totals.rebalances);
  visit("worst_imbalance", totals.worst_imbalance);
  visit("peak_memory_bytes", totals.peak_memory);
  visit("peak_node_memory_bytes", totals.peak_node_memory);
}

Node number(double value) { return Node::real(value); }
Node number(std::int64_t value) { return Node::integer(value); }

void parse(const std::string& text, double& value) { value = parse_real(text).value_or(0); }
void parse(const std::string& text, std::int64_t& value) {
  value = parse_integer(text).value_or(0);
}

}  // namespace

Totals Totals::measure(Simulation& simulation, const StepTimer& timer, const FileTimes& files) {
  return {.jobs = 1,
          .timing = timer.timing(simulation.state()),
          .files = files,
          .rebalances = simulation.balancing().rebalances(),
          .worst_imbalance = simulation.diagnostics().worst_imbalance(),
          .peak_memory = simulation.state().comm.max(peak_memory_bytes()),
          .peak_node_memory = simulation.peak_node_memory()};
}

Totals Totals::from_node(const Node& node) {
  Totals totals;
  for_each_number(totals, [&](const char* key, auto& value) { parse(text_at(node, key), value); });
  if (const Node* phases = node.find("phases")) {
    for (const Node& entry : phases->children) {
      PhaseTime& phase = totals.timing.phases.emplace_back(PhaseTime{text_at(entry, "name")});
      parse(text_at(entry, "min"), phase.min);
      parse(text_at(entry, "mean"), phase.mean);
      parse(text_at(entry, "max"), phase.max);
    }
  }
  return totals;
}

Node Totals::to_node() const {
  Node node = Node::map();
  for_each_number(*this, [&](const char* key, auto value) { node.add(key, number(value)); });
  Node& phases = node.add("phases", Node::list());
  for (const PhaseTime& phase : timing.phases) {
    Node& entry = phases.add(Node::map());
    entry.add("name", Node::string(phase.name));
    entry.add("min", number(phase.min));
    entry.add("mean", number(phase.mean));
    entry.add("max", number(phase.max));
  }
  return node;
}

Totals& Totals::operator+=(const Totals& later) {
  jobs += later.jobs;
  timing += later.timing;
  files.start += later.files.start;
  files.snapshots += later.files.snapshots;
  files.checkpoints += later.files.checkpoints;
  files.copying += later.files.copying;
  files.tracks += later.files.tracks;
  rebalances += later.rebalances;
  worst_imbalance = std::max(worst_imbalance, later.worst_imbalance);
  peak_memory = std::max(peak_memory, later.peak_memory);
  peak_node_memory = std::max(peak_node_memory, later.peak_node_memory);
  return *this;
}

}  // namespace godwit
