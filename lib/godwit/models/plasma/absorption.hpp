// What a particle leaves behind when a wall absorbs it.
#pragma once

#include "godwit/models/plasma/kernels.hpp"
#include "godwit/models/plasma/walls.hpp"

namespace godwit::plasma {

/// A push takes an absorbed particle past the wall, but only on the wall does its image cancel its
/// charge. This adds the current that takes it back there to `current`, which is across the wall,
/// so that Gauss's law holds when the particle is gone.
void return_to_wall(const Parameters& plasma, const Population& species, const Box& block,
                    const Wall& wall, const Particles& particles, const IntegerList& leavers,
                    const FieldView<std::int64_t>& current);

struct EnergyCarriedOff {
  KOKKOS_INLINE_FUNCTION Tally operator()(const Columns& particles, std::int64_t i) const {
    return scale.term(kinetic_energy(particles.vector(u_column, i), Real3{}, 0.0, mass));
  }

  FixedPoint scale;
  double mass;  // of all that a particle stands for
};

}  // namespace godwit::plasma
