#pragma once

#include "godwit/models/model.hpp"

namespace godwit {

/// The particle-in-cell benchmark of the Parallel Research Kernels (Georganas and others, 2016).
std::unique_ptr<Model> read_prk(const ModelInput& input);

}  // namespace godwit
