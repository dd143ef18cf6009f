#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "godwit/io/step_table.hpp"

namespace godwit {

inline constexpr const char* report_name = "report.yaml";
inline constexpr const char* diagnostics_name = "diagnostics.csv";
inline constexpr const char* tracks_name = "tracks.csv";
inline constexpr const char* timeline_name = "timeline.json";
inline constexpr const char* traffic_name = "traffic.csv";
inline constexpr const char* snapshots_name = "snapshots";
inline constexpr const char* checkpoints_name = "checkpoints";

/// A run's folder, on one rank. It sees to it that no earlier run's file is lost.
class OutputFolder {
 public:
  /// Creates the folder, and keeps other runs out of it. It changes nothing that is there.
  explicit OutputFolder(fs::path dir);

  /// Makes way for a run from `first_step`, perhaps from a checkpoint. If that is one of this
  /// folder's own, the files up to that step stay. All else goes to `previous-N/`.
  void make_way(std::int64_t first_step, const std::optional<fs::path>& checkpoint);

  /// Whether a file lies in one of the subfolders.
  bool holds(const fs::path& file, const char* folder) const;

  /// Starts a table, with the earlier rows of the checkpoint's run.
  StepTable table(const char* name, const std::string& header);

  /// Where an earlier run's files went, if any did.
  const std::optional<fs::path>& previous() const { return previous_; }

  /// Removes all but the newest checkpoints.
  void prune_checkpoints(std::int64_t keep) const;

 private:
  /// The place in `previous-N/` for a file of this folder.
  fs::path aside(const fs::path& name);
  void set_aside(const fs::path& name);
  void set_aside_from(const char* folder, const std::function<bool(const fs::path&)>& goes);

  fs::path dir_;
  File lock_;
  std::int64_t first_step_ = 0;
  std::optional<fs::path> history_;  // the folder of the checkpoint's run
  std::optional<fs::path> previous_;
};

}  // namespace godwit
