#pragma once

#include <optional>
#include <string>

#include "godwit/run/balancing.hpp"

namespace godwit {

/// Collective. Fills a state that has no particles yet from the checkpoint that `--restart` names,
/// and returns its path. `latest` is the newest good one in `folder`, or none if there is none at
/// all. Throws `InputError` if no checkpoint is good, or if one is of another problem.
std::optional<fs::path> restore(const std::string& restart, const fs::path& folder,
                                const Problem& problem, State& state, Balancing& balancing);

}  // namespace godwit
