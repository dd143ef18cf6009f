#pragma once

#include "godwit/models/md/config.hpp"

namespace godwit::md {

/// Collective. Creates the atoms on the grid of positions. Unless their velocities are given, they
/// get exactly the config's temperature, with no net momentum.
void create_atoms(const Config& config, State& state);

}  // namespace godwit::md
