// Whether a plasma's numbers can resolve its physics, and what to blame if its energy says no.
#pragma once

#include <optional>
#include <string>

#include "godwit/models/plasma/parameters.hpp"

namespace godwit::plasma {

/// The scale on which energies are summed. A checkpoint's `initial_energy` is on it.
FixedPoint energy_scale(const Parameters& plasma);

/// The least energy of the whole domain that the sums resolve well.
double least_energy(const Parameters& plasma);

/// What the error in Gauss's law is measured in: the charge of all species, whatever their signs,
/// and the divergence that the given fields would have if they changed within a cell.
double charge_unit(const Parameters& plasma);

/// The most that a step's rounding adds to that error, in that unit, in a field of some strength.
double gauss_rounding(const Parameters& plasma, double field);

/// The kinetic energy that the heavier species have from a drift of the whole plasma. It cannot
/// turn into any other, and would hide how much the rest changes.
double ballast_energy(const Parameters& plasma);

/// A config's key, and why a run with it would start with a wrong state or round its motion away.
struct StartFault {
  std::string key;
  std::string reason;
};
std::optional<StartFault> find_start_fault(const Parameters& plasma);

/// What most likely keeps a run from conserving its energy, and the cure.
std::string cause_of_heating(const Parameters& plasma);

}  // namespace godwit::plasma
