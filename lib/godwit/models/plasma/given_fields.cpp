#include "godwit/models/plasma/given_fields.hpp"

namespace godwit::plasma {
namespace {

/// A profile in the middle of each of a box's cells along an axis.
Buffer<double> tabulate(const Profiles& profiles, const Domain& domain, const Box& cells, int d) {
  const Axis& axis = domain[d];
  std::vector<double> values;
  for (int cell = cells.lower[d]; cell < cells.upper[d]; ++cell) {
    const int wrapped = (cell % axis.cells + axis.cells) % axis.cells;
    values.push_back(profiles[d](axis.lower + (wrapped + 0.5) * axis.cell_size()));
  }
  return {"magnetic profile", values};
}

}  // namespace

void add_given_e(const Parameters& plasma, const FieldView<double>& e, const Box& cells) {
  const Real3 uniform = plasma.electric_field;
  const Real3 wave = plasma.wave_field;
  const Real3 turns_per_cell =
      per_axis([&](int d) { return static_cast<double>(plasma.mode[d]) / plasma.domain[d].cells; });
  for_each_cell(
      "plasma: set E", cells, KOKKOS_LAMBDA(const Int3& cell) {
        const double corner = dot(turns_per_cell, per_axis([&](int d) { return 1.0 * cell[d]; }));
        for (int d = 0; d < 3; ++d) {
          e(cell, d) += uniform[d] + wave[d] * exact::sin_turns(corner + turns_per_cell[d] / 2);
        }
      });
}

void set_given_b(const Parameters& plasma, const FieldView<double>& b, const Box& cells,
                 int component) {
  const double uniform = plasma.magnetic_field[component];
  for_each_cell(
      "plasma: set B", cells, KOKKOS_LAMBDA(const Int3& cell) { b(cell, component) = uniform; });
  // A component varies only across itself, where it lies in the middle of its cell.
  const int p = (component + 1) % 3;
  const int q = (component + 2) % 3;
  for (const MagneticProfile& part : plasma.magnetic_profiles) {
    const double peak = part.field[component];
    const Buffer<double> table_p = tabulate(part.profiles, plasma.domain, cells, p);
    const Buffer<double> table_q = tabulate(part.profiles, plasma.domain, cells, q);
    const auto along_p = table_p.span();
    const auto along_q = table_q.span();
    for_each_cell(
        "plasma: add a profile to B", cells, KOKKOS_LAMBDA(const Int3& cell) {
          b(cell, component) +=
              peak * along_p[cell[p] - cells.lower[p]] * along_q[cell[q] - cells.lower[q]];
        });
    fence();
  }
}

}  // namespace godwit::plasma
