// Files that say how a run used its ranks. Each rank gives its own part of the text.
#pragma once

#include <string>

#include "godwit/models/state.hpp"

namespace godwit {

/// Of `timeline.json`, in the Trace Event format that Perfetto opens: a process for each rank.
std::string timeline_part(const State& state);

/// Of `traffic.csv`: a row for each rank that this one has sent to.
std::string traffic_part(const State& state);

}  // namespace godwit
