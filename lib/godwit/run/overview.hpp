#pragma once

#include <string>

#include "godwit/run/problem.hpp"

namespace godwit {

/// A problem as it would lie on some number of ranks. It needs neither the ranks nor Kokkos.
struct Overview {
  Overview(const Problem& problem, const Decomposition& blocks);

  /// Lines that say what the problem is, how it is cut up and what memory it needs.
  std::string text;
  double total_bytes = 0;
  double most_bytes = 0;  // of one block
};

/// Collective. What a run prints first, on the first rank. Kokkos must be running.
std::string banner(const Communicator& comm, const Problem& problem, const Decomposition& blocks);

}  // namespace godwit
