#pragma once

#include "godwit/models/cpu/driver.hpp"
#include "godwit/models/drift/kernels.hpp"

namespace godwit::cpu {

template <>
struct Tuned<drift::FreeFlight> {
  static constexpr bool takes_short_chunks = true;

  template <class Finish>
  GODWIT_INLINE static void move(const drift::FreeFlight& flight, const ParticleChunk& chunk,
                                 const Finish& finish) {
    for_each_vector(
        [&](int j) {
          finish(j, drift::fly(chunk.positions(j), chunk.load_vector(drift::velocity_column, j),
                               flight.dt));
        },
        chunk.length);
  }
};

}  // namespace godwit::cpu
