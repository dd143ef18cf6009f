#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "godwit/run/diagnostics.hpp"

namespace godwit {

/// A run's folder and its text files, on one rank. Every failure throws, with the path.
class OutputFolder {
 public:
  /// Creates the folder, keeps other runs out of it, and moves an earlier run's files aside.
  OutputFolder(std::filesystem::path dir, const std::vector<std::string>& quantities);

  /// Where an earlier run's files went, if there were any.
  const std::optional<std::filesystem::path>& previous() const { return previous_; }

  /// Adds a row to `diagnostics.csv`. Rows are flushed at most once a second.
  void add_row(const Summary& summary);

  /// Completes `diagnostics.csv`, and writes `report.yaml`.
  void finish(const std::string& report);

 private:
  struct Close {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };
  using File = std::unique_ptr<std::FILE, Close>;

  static File open(const std::filesystem::path& path, const char* mode);
  void move_earlier_run_aside();

  std::filesystem::path dir_;
  std::filesystem::path csv_path_;
  std::optional<std::filesystem::path> previous_;
  File lock_;
  File csv_;
  Stopwatch since_flush_;
};

}  // namespace godwit
