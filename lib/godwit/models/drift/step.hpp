#pragma once

#include "godwit/models/drift/kernels.hpp"
#include "godwit/models/drivers.hpp"

#ifndef GODWIT_GPU_SHAPES
#include "godwit/models/cpu/drift.hpp"
#endif

namespace godwit::drift {

/// Advances the positions from t to t + dt.
inline void step(State& state, double dt) {
  state.push_and_send(state.species[0], FreeFlight{dt});
  state.finish_migration();
}

}  // namespace godwit::drift
