#pragma once

#include <array>
#include <map>
#include <string>

#include "godwit/io/openpmd_writer.hpp"
#include "godwit/run/problem.hpp"

namespace godwit {

/// Raise it whenever a checkpoint changes, and keep reading every earlier one.
inline constexpr std::uint32_t checkpoint_format = 1;

/// Collective. A snapshot is what the problem selects. A checkpoint is everything, and what a
/// restart needs besides.
WriteTimes write_snapshot(const fs::path& path, const Problem& problem, const State& state);
WriteTimes write_checkpoint(const fs::path& path, const Problem& problem, const State& state);

/// The running sums of a state, by the names of their attributes.
template <class AnyState>
auto running_sums(AnyState& state, const Schema& schema) {
  std::map<std::string, decltype(&state.created.count)> sums{
      {"godwitSum_created", &state.created.count},
      {"godwitSum_created_ids", &state.created.ids},
      {"godwitSum_absorbed", &state.absorbed.count},
      {"godwitSum_absorbed_ids", &state.absorbed.ids}};
  for (std::size_t i = 0; i < schema.totals.size(); ++i) {
    sums["godwitSum_" + schema.totals[i]] = &state.totals[i];
  }
  return sums;
}

using TallyWords = std::array<std::uint64_t, 3>;

inline std::uint64_t fingerprint(const Problem& problem) {
  return problem.particle_file ? problem.particle_file->fingerprint() : 0;
}

}  // namespace godwit
