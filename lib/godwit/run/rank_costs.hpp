// The estimates of time and memory that load balancing goes by, for one problem on one machine.
#pragma once

#include "godwit/run/forecast.hpp"
#include "godwit/run/problem.hpp"

namespace godwit {

/// Collective. The result refers to the problem's model.
RankCosts rank_costs(const Communicator& comm, const Problem& problem);

/// The cost of a search for better blocks, in particles, for as long as none has been timed.
double guess_search_cost(const Hints& hints);

}  // namespace godwit
