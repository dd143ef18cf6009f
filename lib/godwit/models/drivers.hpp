// Runs a model's kernels over its particles. A kernel is written for one particle. The plain
// driver, in team_driver.hpp, calls it as it is: that is the GPU's path. The CPU's tuned driver, in
// cpu/, takes chunks of particles through the same formulas, and gives the same bits.
#pragma once

#include "godwit/models/state.hpp"

#ifdef GODWIT_GPU_SHAPES
#include "godwit/models/team_driver.hpp"
#else
#include "godwit/models/cpu/driver.hpp"
#endif

namespace godwit {

#ifdef GODWIT_GPU_SHAPES
namespace driver = teams;
#else
namespace driver = cpu;
#endif

template <class Mover>
void State::push_slab(Particles& particles, std::int64_t first, const Mover& mover, Slab slab) {
  LeaverList& list = particles.leaver_list();
  if (slab.from == 0) list.open(Exec(), particles.size());
  driver::push(Push<Mover>{mover, particles.columns(), domain, router_.bounds(),
                           particles.species().reflecting_column(), list.writer()},
               first, particles.size(), slab);
  list.start_reading(Exec());
  particles.outdate_leavers();
}

}  // namespace godwit
