#pragma once

#include <cstdint>

#include "godwit/config/node.hpp"
#include "godwit/io/shared_file.hpp"
#include "godwit/run/step_timer.hpp"

namespace godwit {

/// The seconds that a run has spent outside its steps, on the first rank.
struct FileTimes {
  double start = 0;  // setting up step 0, or restarting
  WriteTimes snapshots;
  WriteTimes checkpoints;
  double copying = 0;  // for files that are written in the background
  double tracks = 0;
};

/// The times and counts of one job, or of all the jobs of a run up to some step.
struct Totals {
  /// Collective. The totals of this job so far.
  static Totals measure(Simulation& simulation, const StepTimer& timer, const FileTimes& files);

  /// A round trip through a node keeps every digit. A number that the node lacks reads as 0.
  static Totals from_node(const Node& node);
  Node to_node() const;

  Totals& operator+=(const Totals& later);

  std::int64_t jobs = 0;
  Timing timing;
  FileTimes files;
  std::int64_t rebalances = 0;
  double worst_imbalance = 0;
  std::int64_t peak_memory = 0;  // bytes, of one rank
  std::int64_t peak_node_memory = 0;
};

}  // namespace godwit
