#pragma once

#include <vector>

#include "godwit/models/builtin_models.hpp"
#include "godwit/models/drivers.hpp"

namespace godwit {

/// The whole program, with the models that a config may name and any protocols besides Godwit's
/// own: it starts and ends MPI and Kokkos, carries out the command line, and returns the exit
/// status.
int main(int argc, char** argv, const std::vector<ModelEntry>& models,
         const std::vector<Protocol>& protocols = {});

}  // namespace godwit
