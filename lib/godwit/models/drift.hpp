#pragma once

#include "godwit/models/model.hpp"

namespace godwit {

/// Free flight of 64-byte particles: the migration benchmark.
std::unique_ptr<Model> read_drift(const ModelInput& input);

}  // namespace godwit
