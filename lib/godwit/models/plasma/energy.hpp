// The sums over a plasma's state that its diagnostics need. Each returns this rank's part.
#pragma once

#include "godwit/models/plasma/step.hpp"

namespace godwit::plasma {

/// Of what is left of a field without a uniform one.
Tally field_energy(const State& state, int field, const Real3& uniform, const FixedPoint& scale);

/// Minus the energy of a uniform field, rounded as `field_energy` would round it.
Tally less_uniform_energy(const State& state, const Real3& uniform, const FixedPoint& scale);

/// What turns the energy of E and B into the one that the leapfrog conserves, which has the product
/// of B half a step before and half a step after in the place of B squared, and likewise for a
/// particle's velocity. The particles' part is that of a cold plasma: a uniform one's formula, or
/// else a sum over them.
Tally leapfrog_correction(const Parameters& plasma, const State& state, const FixedPoint& scale);
/// The same for the whole domain at step 0.
double initial_leapfrog_correction(const Parameters& plasma);

/// Of one species, at the time of the fields.
Tally particle_energy(const Parameters& plasma, const State& state, std::size_t species,
                      const FixedPoint& scale);

/// The projection of E on the pattern that the perturbation or the wave started with. The pattern
/// moves with the perturbed species, so that their drift does not shift the frequency.
Tally wave_amplitude(const Parameters& plasma, const State& state, const FixedPoint& scale);

}  // namespace godwit::plasma
