#pragma once

#include <string>

#include "godwit/domain/decomposition.hpp"
#include "godwit/run/problem.hpp"

namespace godwit {

/// The line of the overview that predicts the report's `migrated_fraction`, if the blocks stay as
/// they are. It does not communicate, or use Kokkos.
std::string describe_leaving_fraction(const Problem& problem, const Decomposition& blocks);

}  // namespace godwit
