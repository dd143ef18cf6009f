#pragma once

#include "godwit/comm/communicator.hpp"
#include "godwit/models/model.hpp"
#include "kokkos_session.hpp"

/// Collective. Carries out the command line, and returns whether all went well.
bool execute(const godwit::Communicator& world, KokkosSession& kokkos,
             const std::vector<godwit::ModelEntry>& models);
