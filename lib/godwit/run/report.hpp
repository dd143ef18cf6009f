#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "godwit/run/output.hpp"
#include "godwit/run/step_timer.hpp"

namespace godwit {

/// The result of a run.
struct Report {
  /// Collective. Takes the digest, and makes the checks. The history is the first rank's.
  Report(Simulation& simulation, const Summary& last, const StepTimer& timer,
         const History& history);

  bool passed() const;
  /// The text of `report.yaml`.
  std::string yaml(const Problem& problem) const;
  /// The phase table, the figure of merit, the checks and the verdict, for the screen.
  std::string table() const;

  std::int64_t step;
  int ranks;
  std::int64_t particles;
  std::int64_t absorbed;
  double imbalance;
  double worst_imbalance;
  std::int64_t rebalances;
  Timing timing;
  std::uint64_t digest;
  Figures figures;
  std::vector<Check> checks;
  std::int64_t peak_memory;
  FileTimes files;
};

}  // namespace godwit
