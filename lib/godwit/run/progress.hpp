#pragma once

#include <cstdint>

#include "godwit/run/diagnostics.hpp"

namespace godwit {

/// Shows how far a run is, its rate and the time left: a bar on a terminal, lines in a log.
class Progress {
 public:
  Progress(std::int64_t first_step, std::int64_t last_step);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void update(const Summary& summary);

 private:
  bool due(std::int64_t step, double seconds) const;

  std::int64_t first_step_;
  std::int64_t last_step_;
  bool terminal_;
  Stopwatch watch_;
  double particle_steps_ = 0;
  std::int64_t shown_step_;
  double shown_seconds_ = 0;
};

}  // namespace godwit
