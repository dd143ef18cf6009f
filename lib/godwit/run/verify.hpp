#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "godwit/models/model.hpp"

namespace godwit {

/// Collective. The sum, modulo 2^64, of a hash of each particle (its species, id and every
/// attribute) and of each cell (its global index and every field).
std::uint64_t compute_digest(const State& state);

/// Sixteen hexadecimal digits.
std::string format_digest(std::uint64_t digest);

/// Collective. The checks of every model: no particle lost or doubled, and each on its owner.
std::vector<Check> check_particles(const State& state);

}  // namespace godwit
