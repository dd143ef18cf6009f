// What a run finds of a plasma's physics, to be compared with theory.
#pragma once

#include "godwit/models/model.hpp"
#include "godwit/models/plasma/parameters.hpp"

namespace godwit::plasma {

/// Indices into the signals of the state's history.
enum : std::uint8_t { electric_signal, magnetic_signal, wave_signal };

/// Collective. Those figures of waves, a current sheet and a shock that the run can resolve.
Figures find_figures(const Parameters& plasma, const State& state);

}  // namespace godwit::plasma
