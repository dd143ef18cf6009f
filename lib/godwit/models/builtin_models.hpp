#pragma once

#include "godwit/models/model.hpp"

namespace godwit {

/// Free flight of 64-byte particles: the migration benchmark.
std::unique_ptr<Model> read_drift(const ModelInput& input);
/// Particles that a steady flow carries, and that exchange heat with the fluid.
std::unique_ptr<Model> read_flow(const ModelInput& input);
/// The particle-in-cell benchmark of the Parallel Research Kernels (Georganas and others, 2016).
std::unique_ptr<Model> read_prk(const ModelInput& input);
/// Relativistic electromagnetic particle-in-cell, on a periodic Yee grid.
std::unique_ptr<Model> read_plasma(const ModelInput& input);
/// Molecular dynamics of Lennard-Jones atoms, with ghost particles and neighbour lists.
std::unique_ptr<Model> read_md(const ModelInput& input);

inline std::vector<ModelEntry> builtin_models() {
  return {{"drift", read_drift},
          {"flow", read_flow},
          {"prk", read_prk},
          {"plasma", read_plasma},
          {"md", read_md}};
}

}  // namespace godwit
