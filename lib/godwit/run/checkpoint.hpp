#pragma once

#include <array>
#include <bit>
#include <map>
#include <string>

#include "godwit/comm/hash.hpp"
#include "godwit/io/shared_file.hpp"
#include "godwit/run/problem.hpp"

namespace godwit {

/// Raise it whenever an earlier release would misread a checkpoint, and keep reading every earlier
/// one.
inline constexpr std::uint32_t checkpoint_format = 1;

class StateFiles;

/// Collective. A checkpoint holds all records, and the digest, running sums and history that a
/// restart needs.
FilePlan plan_checkpoint(const fs::path& path, StateFiles& files);
/// Collective. Writes one at once.
void write_checkpoint(const fs::path& path, const Problem& problem, const State& state);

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

/// The checksum of a history's rows. HDF5 keeps none for a large attribute.
inline std::uint64_t hash_history(const History& history) {
  std::uint64_t h = 0;
  for (const double value : history.rows) h = hash(h, std::bit_cast<std::uint64_t>(value));
  return h;
}

inline std::uint64_t fingerprint(const Problem& problem) { return problem.input_fingerprint; }

}  // namespace godwit
