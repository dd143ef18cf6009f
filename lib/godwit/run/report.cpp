#include "godwit/run/report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "godwit/io/memory.hpp"
#include "godwit/run/build_info.hpp"
#include "godwit/run/verify.hpp"

namespace godwit {
namespace {

Node to_node(const PhaseTime& time) {
  Node node = Node::map();
  node.add("min", Node::real(time.min));
  node.add("mean", Node::real(time.mean));
  node.add("max", Node::real(time.max));
  return node;
}

Node to_node(const FileTimes& times) {
  Node node = Node::map();
  node.add("start", Node::real(times.start));
  node.add("snapshots", Node::real(times.snapshots.writing));
  node.add("checkpoints", Node::real(times.checkpoints.writing));
  node.add("verifying", Node::real(times.snapshots.verifying + times.checkpoints.verifying));
  node.add("copying", Node::real(times.copying));
  node.add("tracks", Node::real(times.tracks));
  return node;
}

Node to_node(const Check& check) {
  Node node = Node::map();
  node.add("name", Node::word(check.name));
  node.add("value", Node::real(check.value));
  node.add("tolerance", Node::real(check.tolerance));
  node.add("verdict", Node::word(verdict(check.passed())));
  if (!check.likely_cause.empty()) node.add("likely_cause", Node::string(check.likely_cause));
  return node;
}

Node to_node(const DeviceGroup& group) {
  Node node = Node::map();
  node.add("name", Node::string(group.name));
  if (!group.address.empty()) node.add("address", Node::string(group.address));
  node.add("count", Node::integer(group.count));
  node.add("ranks", Node::string(group.ranks));
  node.add("ranks_per_device", Node::integer(group.ranks_per_device));
  return node;
}

Node to_node(const BuildInfo& build, const Hardware& hardware) {
  Node node = Node::map();
  node.add("version", Node::string(build.version));
  node.add("commit", Node::string(build.commit));
  node.add("compiler", Node::string(build.compiler));
  node.add("flags", Node::string(build.flags));
  node.add("kokkos", Node::string(build.kokkos));
  node.add("mpi", Node::string(build.mpi));
  node.add("device", Node::string(hardware.device));
  Node& devices = node.add("devices", Node::list());
  for (const DeviceGroup& group : hardware.devices) devices.add(to_node(group));
  node.add("processor", Node::string(hardware.processor));
  return node;
}

}  // namespace

Report::Report(Simulation& simulation, const Summary& last, Totals all_jobs)
    : step(last.step),
      ranks(simulation.state().comm.size()),
      hardware(gather_hardware(simulation.state().comm)),
      particles(last.particles),
      absorbed(last.absorbed),
      imbalance(last.imbalance),
      totals(std::move(all_jobs)),
      digest(compute_digest(simulation.state())),
      figures(simulation.problem().model->figures(simulation.state())),
      checks(simulation.checks(digest)) {
  if (step < simulation.problem().steps) return;
  for (const Check& check : simulation.problem().expected.check(figures)) {
    // A figure that was not found has failed, unless the checkpoint held no history to find it in.
    if (simulation.state().history.reaches_step_zero() || !std::isnan(check.value)) {
      checks.push_back(check);
    }
  }
}

bool Report::passed() const {
  return std::all_of(checks.begin(), checks.end(), [](const Check& c) { return c.passed(); });
}

std::string Report::yaml(const Problem& problem) const {
  const Timing& timing = totals.timing;
  Node root = Node::map();
  root.add("verdict", Node::word(verdict(passed())));
  root.add("finished", Node::boolean(step == problem.steps));
  root.add("digest", Node::string(format_digest(digest)));
  root.add("step", Node::integer(step));
  root.add("ranks", Node::integer(ranks));
  root.add("nodes", Node::integer(hardware.nodes));
  root.add("jobs", Node::integer(totals.jobs));
  root.add("particles", Node::integer(particles));
  root.add("absorbed", Node::integer(absorbed));
  root.add("particle_steps_per_s", Node::real(timing.particle_steps_per_s()));
  root.add("migrated_fraction", Node::real(timing.migrated_fraction()));
  root.add("messages_per_step", Node::real(timing.per_step(timing.messages)));
  root.add("bytes_per_step", Node::real(timing.per_step(timing.bytes)));
  root.add("partners_per_step", Node::real(timing.per_step(timing.partners)));
  root.add("imbalance", Node::real(imbalance));
  root.add("worst_imbalance", Node::real(totals.worst_imbalance));
  root.add("rebalances", Node::integer(totals.rebalances));
  root.add("peak_memory_bytes", Node::integer(totals.peak_memory));
  root.add("peak_node_memory_bytes", Node::integer(totals.peak_node_memory));
  root.add("timed_steps", Node::integer(timing.steps));
  root.add("timed_seconds", to_node(timing.whole));
  Node& phase_map = root.add("phases", Node::map());
  for (const PhaseTime& phase : timing.phases) phase_map.add(phase.name, to_node(phase));
  root.add("outside_steps", to_node(totals.files));
  Node& figure_map = root.add("figures", Node::map());
  for (const auto& [name, value] : figures) figure_map.add(name, Node::real(value));
  Node& check_list = root.add("checks", Node::list());
  for (const Check& check : checks) check_list.add(to_node(check));
  root.add("build", to_node(build_info(), hardware));
  root.add("config", problem.config);
  return to_yaml(root);
}

std::string Report::table() const {
  const Timing& timing = totals.timing;
  std::string text;
  if (timing.steps > 0) {
    const double to_ms = 1e3 / static_cast<double>(timing.steps);
    const auto add_row = [&](const PhaseTime& time) {
      text +=
          fmt::format("  {:<18}{:>11.4f}{:>11.4f}{:>11.4f}{:>8.1f}%\n", time.name, time.min * to_ms,
                      time.mean * to_ms, time.max * to_ms, 100 * time.mean / timing.whole.mean);
    };
    text += fmt::format("\n  {:<18}{:>11}{:>11}{:>11}{:>9}\n", "ms a step", "min", "mean", "max",
                        "share");
    for (const PhaseTime& phase : timing.phases) add_row(phase);
    add_row(timing.whole);
  }
  text += fmt::format(
      "\n  {:.3g}% migrated a step; a rank sent {:.3g} messages and {} for {:.3g} partners\n"
      "  imbalance {:.3f}, at worst {:.3f}, with {} rebalances; peak memory {} a rank, {} a node\n",
      100 * timing.migrated_fraction(), timing.per_step(timing.messages),
      format_bytes(timing.per_step(timing.bytes)), timing.per_step(timing.partners), imbalance,
      totals.worst_imbalance, totals.rebalances,
      format_bytes(static_cast<double>(totals.peak_memory)),
      format_bytes(static_cast<double>(totals.peak_node_memory)));
  for (const auto& [name, value] : figures) text += fmt::format("  {} {:.5g}\n", name, value);
  text += fmt::format("\n  {:<18}{:>11}{:>11}\n", "check", "value", "tolerance");
  for (const Check& check : checks) {
    text += fmt::format("  {:<18}{:>11.3g}{:>11.3g}  {}\n", check.name, check.value,
                        check.tolerance, check.passed() ? "ok" : "FAILED");
    if (!check.likely_cause.empty())
      text += fmt::format("    likely cause: {}\n", check.likely_cause);
  }
  return text + fmt::format("\nFigure of merit: {:.4g} particle-steps/s\nDigest: {}\n",
                            timing.particle_steps_per_s(), format_digest(digest));
}

}  // namespace godwit
