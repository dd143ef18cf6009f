// The fields that a config gives for step 0.
#pragma once

#include "godwit/grid/field.hpp"
#include "godwit/models/plasma/parameters.hpp"

namespace godwit::plasma {

/// Adds the uniform field and the wave to E.
void add_given_e(const Parameters& plasma, const FieldView<double>& e, const Box& cells);

/// Sets a component of B from the uniform field and the profiles. The cells may be ghosts.
void set_given_b(const Parameters& plasma, const FieldView<double>& b, const Box& cells,
                 int component);

}  // namespace godwit::plasma
