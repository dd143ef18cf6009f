// What the plasma's snapshots hold beside its state: the records that readers of PIC data expect.
#pragma once

#include "godwit/io/derived.hpp"
#include "godwit/models/plasma/parameters.hpp"

namespace godwit::plasma {

/// Each species' momentum, weighting, mass and charge, and the meshes J and rho.
Derived derived_output(const Parameters& plasma);

/// The first components of some deposits in a block, as numbers, with `offset` added.
Field<double> decode_deposits(const FieldView<std::int64_t>& sums, const FixedPoint& scale,
                              const Box& block, int components, double offset);

}  // namespace godwit::plasma
