#pragma once

#include <optional>

#include "godwit/models/model.hpp"
#include "godwit/models/plasma/parameters.hpp"

namespace godwit::plasma {

/// A rank's part of a plasma's energies, or their sums over all ranks.
struct Energies {
  Tally total() const { return electric + magnetic + kinetic; }

  Tally electric;
  Tally magnetic;
  Tally kinetic;
};

/// What a plasma's energy must add up to.
///
/// The *free energy* is the one that the leapfrog conserves, with what the walls have absorbed, and
/// without that of the uniform part of B, which cannot change, and would hide how much the rest
/// does.
class Budget {
 public:
  explicit Budget(const Parameters& plasma);

  const FixedPoint& scale() const { return scale_; }
  /// The names of the state's totals.
  std::vector<std::string> totals() const;
  /// Sets those, at step 0.
  void open(State& state) const;

  /// This rank's parts. Each species' kinetic energy goes to `of_species`, unless that is empty.
  Energies energies(const State& state, std::span<Tally> of_species = {}) const;
  Tally free_energy(const State& state, const Energies& energies) const;
  Tally initial_free_energy(const State& state) const;

  /// A config's own limit on the drift takes the place of the check's.
  void allow_drift(double magnitude) { allowed_drift_ = magnitude; }
  Check check(double free, double initial_free) const;
  /// Collective. The change in the free energy over the whole energy at step 0, if there was any.
  std::optional<double> drift(const State& state) const;

 private:
  const Parameters* plasma_;
  FixedPoint scale_;
  double least_energy_;
  /// What the initial free energy lacks. Only a uniform plasma has a formula for it.
  double initial_correction_;
  std::optional<double> allowed_drift_;
};

}  // namespace godwit::plasma
