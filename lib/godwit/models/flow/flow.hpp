#pragma once

#include "godwit/models/model.hpp"

namespace godwit {

/// Particles that a steady flow carries, and that exchange heat with the fluid.
std::unique_ptr<Model> read_flow(const ModelInput& input);

}  // namespace godwit
