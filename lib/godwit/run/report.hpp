#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "godwit/run/hardware.hpp"
#include "godwit/run/output.hpp"
#include "godwit/run/totals.hpp"

namespace godwit {

inline const char* verdict(bool passed) { return passed ? "PASSED" : "FAILED"; }

/// The result of a run.
struct Report {
  /// Collective. Takes the digest, and makes the checks. The totals are the first rank's.
  Report(Simulation& simulation, const Summary& last, Totals all_jobs);

  bool passed() const;
  /// The text of `report.yaml`.
  std::string yaml(const Problem& problem) const;
  /// The phase table, the figure of merit, the checks and the digest, for the screen.
  std::string table() const;

  std::int64_t step;
  int ranks;
  Hardware hardware;  // on the first rank
  std::int64_t particles;
  std::int64_t absorbed;
  double imbalance;
  Totals totals;
  std::uint64_t digest;
  Figures figures;
  std::vector<Check> checks;
};

}  // namespace godwit
