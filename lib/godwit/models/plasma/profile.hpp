#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "godwit/domain/domain.hpp"

namespace godwit {
class Section;
}

namespace godwit::plasma {

/// A function of one coordinate, from -1 to 1, by which a density or a field is multiplied.
struct Profile {
  enum class Shape : std::uint8_t { gaussian, sech2, tanh, table, flat };

  /// It has the same bits on every machine.
  double operator()(double x) const;
  /// The range outside which it is negligible.
  std::array<double, 2> support() const;
  bool varies() const { return shape != Shape::flat; }

  Shape shape = Shape::flat;
  double center = 0;
  double width = 1;
  std::vector<std::array<double, 2>> points;  // of a table: x, which ascends, and the value
};

/// One for each axis. Their values are multiplied.
using Profiles = std::array<Profile, 3>;

/// Reads the key `profile` of a section. That of a density cannot be negative.
Profiles read_profiles(const Section& section, const Domain& domain, bool of_density);

}  // namespace godwit::plasma
