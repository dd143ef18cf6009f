#pragma once

#include <optional>
#include <string>

#include "godwit/run/problem.hpp"

namespace godwit {

/// Collective. Runs a problem with its files and its printing, and returns whether it passed.
/// `restart` is the path of a checkpoint, or "latest".
bool run(const Communicator& comm, Problem problem, const std::optional<std::string>& restart = {});

}  // namespace godwit
