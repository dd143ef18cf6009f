#pragma once

#include "godwit/models/plasma/step.hpp"

namespace godwit::plasma {

/// Collective. Adds to E the gradient that makes it satisfy Gauss's law, from a potential that is 0
/// on the walls. The result does not depend on the decomposition, and its ghosts are filled.
/// Throws `InputError` if it cannot be found to within rounding.
void solve_poisson(const Parameters& plasma, State& state, Step& step);

}  // namespace godwit::plasma
