#pragma once

#include "godwit/models/drivers.hpp"
#include "godwit/models/prk/kernels.hpp"

#ifndef GODWIT_GPU_SHAPES
#include "godwit/models/cpu/prk.hpp"
#endif

namespace godwit::prk {

/// Advances the positions and velocities by a time of 1. The grid's charges never change.
inline void step(State& state) {
  state.push_and_send(state.species[0], Coulomb{state.fields[0].view().grid<1>()});
  state.finish_migration();
}

}  // namespace godwit::prk
