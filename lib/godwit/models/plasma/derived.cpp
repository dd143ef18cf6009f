#include "godwit/models/plasma/derived.hpp"

namespace godwit::plasma {

Derived derived_output(const Parameters& plasma) {
  constexpr Dimension mass{0, 1, 0, 0, 0, 0, 0};
  constexpr Dimension momentum{1, 1, -1, 0, 0, 0, 0};
  constexpr Dimension current_density{-2, 0, 0, 1, 0, 0, 0};
  constexpr Dimension charge_density{-3, 0, 1, 1, 0, 0, 0};
  // Speeds are in units of c, and readers divide a momentum by m c in SI units.
  constexpr double speed_of_light = 299'792'458;

  Derived derived;
  for (const Population& s : plasma.species) {
    derived.records.push_back({{"momentum", momentum, s.mass, "proper_velocity", speed_of_light},
                               {"weighting", {}, s.weight() * plasma.domain.cell_volume()},
                               {"mass", mass, s.mass},
                               {"charge", dimension::charge, s.charge}});
  }
  derived.meshes = {{{"J", 3, current_density, {{0.5, 0, 0}, {0, 0.5, 0}, {0, 0, 0.5}}}, -0.5},
                    {{"rho", 1, charge_density, {Real3{0, 0, 0}}}}};
  return derived;
}

Field<double> decode_deposits(const FieldView<std::int64_t>& sums, const FixedPoint& scale,
                              const Box& block, int components, double offset) {
  Field<double> field("derived", block, {}, components);
  const FieldView<double> values = field.view();
  for_each_cell(
      "plasma: decode deposits", block, KOKKOS_LAMBDA(const Int3& cell) {
        for (int c = 0; c < components; ++c) values(cell, c) = scale.decode(sums(cell, c)) + offset;
      });
  return field;
}

}  // namespace godwit::plasma
