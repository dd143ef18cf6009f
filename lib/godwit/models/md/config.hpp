#pragma once

#include <optional>

#include "godwit/models/md/lattice.hpp"
#include "godwit/models/md/parameters.hpp"
#include "godwit/models/source.hpp"

namespace godwit::md {

/// The `md` section, checked. The atoms start either on the lattice or from the source.
struct Config : Parameters {
  explicit Config(const ModelInput& input);

  std::int64_t count() const { return source ? source->count() : lattice->count(domain.box()); }
  /// Those that the temperature is spread over: all but the motion of the centre of mass.
  double degrees_of_freedom() const { return std::max(0.0, 3 * static_cast<double>(count()) - 3); }

  std::optional<Lattice> lattice;
  std::optional<Source> source;
  std::optional<double> temperature;  // unless the velocities are given
  std::uint64_t seed;
};

}  // namespace godwit::md
