#include "godwit/models/plasma/poisson.hpp"

#include <fmt/format.h>

#include "godwit/comm/errors.hpp"
#include "godwit/models/plasma/planes.hpp"
#include "godwit/models/plasma/resolution.hpp"

namespace godwit::plasma {
namespace {

bool periodic(const Domain& domain, int d) { return domain[d].boundary == Boundary::periodic; }

/// The field of the charge's mean over each plane across an axis is its integral. For a slab,
/// that is all of the field.
void add_slab_field(const State& state, const MissingCharge& missing, int axis) {
  const Domain& domain = state.domain;
  if (!periodic(domain, (axis + 1) % 3) || !periodic(domain, (axis + 2) % 3)) return;
  std::vector<double> field = plane_means(state, axis, missing);
  const double unsolvable = periodic(domain, axis) ? mean_of(field) : 0;
  double sum = 0;
  for (double& value : field) value = sum += (value - unsolvable) * domain[axis].cell_size();
  const double mean = mean_of(field);
  const Buffer<double> table("field of a slab", field);
  const auto values = table.span();
  const auto e = grid_of(state, electric_field);
  for_each_cell(
      "plasma: add the field of a slab", state.block,
      KOKKOS_LAMBDA(const Int3& cell) { e[cell][axis] += values[cell[axis]] - mean; });
  fence();
}

/// A potential that is 0 in the walls, whatever its ghosts hold there.
struct Potential {
  KOKKOS_INLINE_FUNCTION double at(Int3 cell, int d, int ahead) const {
    cell[d] += domain[d].cells > 1 ? ahead : 0;
    return in_wall(domain, cell) ? 0 : values(cell);
  }
  /// Minus its gradient, on the edge that starts some cells ahead.
  KOKKOS_INLINE_FUNCTION double field(const Int3& cell, int d, int ahead = 0) const {
    return (at(cell, d, ahead) - at(cell, d, ahead + 1)) * domain[d].cells_per_length;
  }
  KOKKOS_INLINE_FUNCTION double charge(const Int3& cell) const {
    double sum = 0;
    for_each_axis(
        [&](int d) { sum += (field(cell, d) - field(cell, d, -1)) * domain[d].cells_per_length; });
    return in_wall(domain, cell) ? 0 : sum;
  }

  Domain domain;
  FieldView<double> values;
};

/// The exact sum of `value(cell)` over the domain, which is within a bound, and the largest term.
template <class Value>
std::array<double, 2> total(const State& state, double bound, const Value& value) {
  const FixedPoint scale = FixedPoint::fine(bound);
  const auto term = KOKKOS_LAMBDA(const Int3& cell) { return scale.term(value(cell)); };
  const Tally sum = all_reduce(state.comm, tally_cells("plasma: sum a product", state.block, term));
  return {scale.decode(sum), sum.max};
}

/// Conjugate gradients, until no charge above `target` is left. Each step goes straight into E.
void add_field_by_iteration(const Parameters& plasma, State& state, const MissingCharge& missing,
                            double worst, double target) {
  const Domain domain = state.domain;
  const auto cells = static_cast<double>(domain.box().volume());
  const Field<double> residual("residual", state.block, {}, 1);
  const Field<double> direction("search direction", state.block, plasma.ghost_width(), 1);
  Halo halo = state.make_halo(direction.view());
  const auto r = residual.view();
  const Potential p{domain, direction.view()};
  const auto e = grid_of(state, electric_field);

  // Rounding leaves a periodic domain a trace of net charge, which no field can have.
  const bool walled = in_wall(domain, {});
  const double unsolvable = walled ? 0 : total(state, worst * cells, missing)[0] / cells;
  for_each_cell(
      "plasma: start the residual", state.block,
      KOKKOS_LAMBDA(const Int3& cell) { p.values(cell) = r(cell) = missing(cell) - unsolvable; });
  const auto r_squared = KOKKOS_LAMBDA(const Int3& cell) { return r(cell) * r(cell); };
  const auto p_charge = KOKKOS_LAMBDA(const Int3& cell) { return p.values(cell) * p.charge(cell); };

  double longest = 0;
  for (const Axis& axis : domain.axes)
    longest = std::max(longest, axis.cells > 1 ? axis.length : 0);
  const double most_steps = 100 * std::min(longest / plasma.smallest_cell, cells);
  const double stiffness = 12 / (plasma.smallest_cell * plasma.smallest_cell);
  constexpr double room = 0x1p30;  // for a sum to grow from one step to the next
  std::array<double, 2> now = total(state, 4 * worst * worst * cells, r_squared);
  for (std::int64_t k = 0; now[1] > target * target && static_cast<double>(k) < most_steps; ++k) {
    halo.start_fill(Exec());
    halo.finish_fill(Exec());
    const double before = now[0];
    const double alpha = before / total(state, room * stiffness * before, p_charge)[0];
    for_each_cell(
        "plasma: add a potential's field", state.block, KOKKOS_LAMBDA(const Int3& cell) {
          r(cell) -= alpha * p.charge(cell);
          for_each_axis([&](int d) { e[cell][d] += alpha * p.field(cell, d); });
        });
    now = total(state, room * before, r_squared);
    const double beta = now[0] / before;
    for_each_cell(
        "plasma: turn the search direction", state.block,
        KOKKOS_LAMBDA(const Int3& cell) { p.values(cell) = r(cell) + beta * p.values(cell); });
  }
  fence();
}

}  // namespace

// Each pass starts from what E truly misses, and so mends the rounding of the pass before.
void solve_poisson(const Parameters& plasma, State& state, Step& step) {
  const MissingCharge missing = step.missing_charge();
  const double target = gauss_rounding(plasma, 0) * charge_unit(plasma);
  double worst = largest(state, missing);
  for (int pass = 0; pass < 5 && worst > target && std::isfinite(worst); ++pass) {
    if (pass < 2) {
      for (int d = 0; d < 3; ++d) {
        if (state.domain[d].cells == 1) continue;
        add_slab_field(state, missing, d);
        step.fill_ghosts();
      }
    } else {
      add_field_by_iteration(plasma, state, missing, worst, target / 4);
      step.fill_ghosts();
    }
    worst = largest(state, missing);
  }
  if (worst <= 2 * target) return;
  throw InputError(fmt::format(
      "plasma: no initial E was found that satisfies Gauss's law: it misses by {:.1g} of the "
      "charge density. Particles may be too crowded for per_cell, or cells too far from cubes",
      worst / charge_unit(plasma)));
}

}  // namespace godwit::plasma
