// What the history of a wave's energy says of the wave. Rates are those of its amplitude.
#pragma once

#include <optional>
#include <span>

namespace godwit::plasma {

/// From the last rise of the energy between a millionth and a thousandth of its greatest, which is
/// after the other modes have been left behind and before saturation. None if it has no such rise.
std::optional<double> growth_rate(std::span<const double> times, std::span<const double> energies);

struct Oscillation {
  double frequency;  // angular
  double damping_rate;
};

/// From the peaks of the energy, of which a period has two. None if there are fewer than three.
std::optional<Oscillation> oscillation(std::span<const double> times,
                                       std::span<const double> energies);

}  // namespace godwit::plasma
