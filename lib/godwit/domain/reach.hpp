// Which ranks a particle or a stencil can reach from a block.
#pragma once

#include <vector>

#include "godwit/domain/decomposition.hpp"
#include "godwit/domain/domain.hpp"

namespace godwit {

/// How many cells beyond a block hold all that is within a distance of it, rounding included.
Int3 cells_within(const Domain& domain, const Real3& distance);

/// The ranks whose blocks lie within so many cells of a box, also across a periodic boundary, in
/// ascending order.
std::vector<int> ranks_near(const Domain& domain, const Decomposition& blocks, const Box& box,
                            const Int3& cells);

}  // namespace godwit
