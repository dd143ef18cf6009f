// The plasma at step 0. In a uniform plasma every cell starts with the same lattice of particles,
// whose charge cancels the background. A perturbation then carries them from there, and its current
// builds up E, so Gauss's law holds with no solver. Any other start solves Poisson's equation.
#pragma once

#include "godwit/models/plasma/config.hpp"

namespace godwit::plasma {

/// Where some of the particles start, but for a perturbation, counting through all species.
std::vector<Real3> start_positions(const Config& plasma, std::int64_t first, std::int64_t count);

/// Collective. Creates the particles, with u half a step back, and sets E and B.
void load(const Config& plasma, State& state);

}  // namespace godwit::plasma
