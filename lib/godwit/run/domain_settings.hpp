#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "godwit/config/section.hpp"
#include "godwit/domain/domain.hpp"

namespace godwit {

inline constexpr std::int64_t max_cells_per_axis = 500'000'000;
inline constexpr std::int64_t max_ranks = 100'000'000;

/// Reads `domain.ranks`, if it is given. Its product must be `ranks`, if that is known.
std::optional<Int3> read_rank_grid(const Section& section, std::optional<int> ranks);

/// Reads the rest of the `domain` section, for a run on so many ranks.
Domain read_domain(const Section& section, int ranks);

/// Says so if a domain is so far from the origin that the rounding of positions, which may go the
/// same way on every step, could move a particle by a tenth of a cell.
std::optional<std::string> find_lost_precision(const Domain& domain, std::int64_t steps);

}  // namespace godwit
