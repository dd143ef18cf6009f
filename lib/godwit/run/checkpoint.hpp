#pragma once

#include <optional>
#include <string>

#include "godwit/io/openpmd_writer.hpp"
#include "godwit/run/balancing.hpp"

namespace godwit {

/// Raise it whenever a checkpoint changes, and keep reading every earlier one.
inline constexpr std::uint32_t checkpoint_format = 1;

/// Collective. A snapshot is what the problem selects. A checkpoint is everything, and what a
/// restart needs besides.
WriteTimes write_snapshot(const fs::path& path, const Problem& problem, const State& state);
WriteTimes write_checkpoint(const fs::path& path, const Problem& problem, const State& state);

/// Collective. Fills a state that has no particles yet from the checkpoint that `--restart` names,
/// and returns its path. `latest` is the newest good one in `folder`, or none if there is none at
/// all. Throws `InputError` if no checkpoint is good, or if one is of another problem.
std::optional<fs::path> restore(const std::string& restart, const fs::path& folder,
                                const Problem& problem, State& state, Balancing& balancing);

}  // namespace godwit
