// All that a code needs in order to move its own particles and fields. See docs/library.md.
#pragma once

#include "godwit/comm/errors.hpp"
#include "godwit/grid/halo.hpp"
#include "godwit/particles/distributor.hpp"
#include "godwit/particles/ghost_particles.hpp"
#include "godwit/particles/neighbor_list.hpp"
#include "godwit/particles/router.hpp"
