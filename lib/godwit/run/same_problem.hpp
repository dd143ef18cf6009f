// Whether two resolved configs describe one problem, that is, must give the same digest.
#pragma once

#include <optional>
#include <string>

#include "godwit/config/node.hpp"

namespace godwit {

/// The part of a config that decides the digest.
Node physics(Node config);

bool same_problem(const Node& config, const Node& other);

/// Why a run with `config` cannot continue the run that stored its config in a checkpoint or a
/// report, if it cannot. `time.steps` may differ, and so may the path of `particles.file`.
std::optional<std::string> restart_conflict(const Node& config, const Node& stored);

}  // namespace godwit
