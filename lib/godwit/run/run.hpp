#pragma once

#include "godwit/run/problem.hpp"

namespace godwit {

/// Collective. Runs a problem with its files and its printing, and returns whether it passed.
bool run(const Communicator& comm, Problem problem);

}  // namespace godwit
