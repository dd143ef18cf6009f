#pragma once

#include "godwit/models/model.hpp"

namespace godwit {

/// Relativistic electromagnetic particle-in-cell, on a periodic Yee grid.
std::unique_ptr<Model> read_plasma(const ModelInput& input);

}  // namespace godwit
