#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>
#include <vector>

#include "godwit/domain/domain.hpp"
#include "godwit/math/exact_math.hpp"
#include "godwit/math/fixed_point.hpp"
#include "godwit/models/plasma/layout.hpp"

namespace godwit::plasma {

/// A species, as the config gives it.
struct Population {
  /// The typical proper speed at the start.
  double speed() const { return std::sqrt(dot(drift, drift) + dot(thermal, thermal)); }
  /// Along the hottest axis.
  double thermal_speed() const { return std::max({thermal[0], thermal[1], thermal[2]}); }
  /// The part of a cell's density that one particle stands for.
  double weight() const { return density / per_cell; }

  std::string name;
  double charge;
  double mass;
  double density;       // where its profile is 1
  Real3 drift;          // as a proper velocity
  Real3 thermal;        // the standard deviation of each component of the proper velocity
  double perturbation;  // of the density, relative
  int per_cell;         // at that density
  bool quiet;
  bool from_file;  // in which case its motion and its layout are only estimates
  Layout layout;
  std::int64_t count;  // at the start
  std::int64_t first_id;
};

/// A part of the initial B, which is `field` times the profiles.
struct MagneticProfile {
  Real3 field;
  Profiles profiles;
};

/// The numbers that define a plasma problem. The speed of light is 1, and so are the charge,
/// the mass and the plasma frequency of electrons of density 1.
struct Parameters {
  /// The sum of `term(species)`.
  template <class Term>
  double sum(const Term& term) const {
    double total = 0;
    for (const Population& each : species) total += term(each);
    return total;
  }
  bool perturbed() const;
  /// That of `mode`, in periods per length.
  Real3 wave_vector() const {
    return per_axis([&](int d) { return mode[d] / domain[d].length; });
  }
  /// The amplitude of the field that the perturbations' charge makes.
  double perturbation_field() const;
  /// The scale on which currents and charges are summed.
  FixedPoint current_scale() const;
  /// The mean density of the particles' charge at the start.
  double mean_charge() const;
  /// A particle deposits up to two cells past the block, or three with a higher shape. With as many
  /// layers of E, a rank can advance the layers of B that it needs, which are one fewer, and B is
  /// never sent. An axis of one cell has no ghosts.
  Int3 ghost_width() const {
    return per_axis([&](int d) { return domain[d].cells > 1 ? std::min(shape + 1, 3) : 0; });
  }

  Domain domain;
  std::uint64_t seed = 0;
  int shape = 1;  // the order of the particles' B-splines
  std::vector<Population> species;
  std::int64_t count = 0;  // of all species
  Int3 mode{};             // of the perturbation and the wave
  Real3 electric_field{};  // uniform, at the start
  Real3 magnetic_field{};
  Real3 wave_field{};  // the amplitude of a standing wave in E, across its wave vector
  std::vector<MagneticProfile> magnetic_profiles;
  double uneven_e = 0;  // the most that profiles or a file add to those fields
  double uneven_b = 0;
  double background = 0;  // the density of the fixed charge
  /// Whether the domain is periodic, and the start is the same in every cell but for its waves.
  bool uniform = true;
  double smallest_cell = std::numeric_limits<double>::infinity();  // of axes with several
  double plasma_frequency = 0;
  double highest_frequency = 0;  // that, or the fastest gyration
  double dt = 0;
  std::int64_t sort_every = 0;
};

}  // namespace godwit::plasma
