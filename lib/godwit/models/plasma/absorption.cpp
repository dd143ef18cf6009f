#include "godwit/models/plasma/absorption.hpp"

namespace godwit::plasma {
namespace {

/// A particle's weight on a corner some cells away: the B-spline of an order.
KOKKOS_INLINE_FUNCTION double weight_at(int order, double distance) {
  const auto power = [&](double reach) {
    const double rest = reach > fabs(distance) ? reach - fabs(distance) : 0;
    return rest * (order > 1 ? rest : 1) * (order > 2 ? rest : 1);
  };
  if (order == 1) return power(1);
  return order == 2 ? (power(1.5) - 3 * power(0.5)) / 2 : (power(2) - 4 * power(1)) / 6;
}

/// The four corners along an axis on which an absorbed particle may have charge.
struct Corners {
  KOKKOS_INLINE_FUNCTION Corners(const Axis& axis, int lower, int upper, int order, double x) {
    if (axis.cells == 1) return;
    const double along = axis.coordinate(x);
    const int cell = static_cast<int>(floor(along));
    for (int k = 0; k < 4; ++k) weights[k] = weight_at(order, along - (cell - 1 + k));
    // The push may have wrapped the particle round to the far end of a periodic axis.
    first = cell - 1 + (cell < lower - 1 ? axis.cells : 0) - (cell > upper ? axis.cells : 0);
  }

  int first = 0;
  std::array<double, 4> weights{1, 0, 0, 0};
};

}  // namespace

void return_to_wall(const Parameters& plasma, const Population& species, const Box& block,
                    const Wall& wall, const Particles& particles, const IntegerList& leavers,
                    const FieldView<std::int64_t>& current) {
  const Domain domain = plasma.domain;
  const Columns columns = particles.columns();
  const FixedPoint scale = plasma.current_scale();
  const int order = plasma.shape;
  const int n = wall.axis;
  const int p = (n + 1) % 3;
  const int q = (n + 2) % 3;
  const double per_cell_crossed =
      species.charge * species.weight() * domain[n].cell_size() / plasma.dt;
  for_each(
      "plasma: return the absorbed to the wall", leavers.size(), KOKKOS_LAMBDA(std::int64_t k) {
        const Real3 x = columns.position(leavers[k]);
        const bool beyond = wall.corner == 0 ? x[n] < domain[n].lower : x[n] >= domain[n].upper;
        if (!beyond || domain.lost(x)) return;
        for (int d = 0; d < n; ++d) {
          if (!domain[d].contains(x[d])) return;  // One wall is enough.
        }
        const Corners along_p(domain[p], block.lower[p], block.upper[p], order, x[p]);
        const Corners along_q(domain[q], block.lower[q], block.upper[q], order, x[q]);
        double crossing = 0;  // the part of its charge that goes up along an edge
        Int3 cell{};
        for (cell[n] = wall.corner - 2; cell[n] < wall.corner + 2; ++cell[n]) {
          crossing += weight_at(order, domain[n].coordinate(x[n]) - cell[n]) -
                      weight_at(order, wall.corner - cell[n]);
          for (int j = 0; j < 16; ++j) {
            cell[p] = along_p.first + j % 4;
            cell[q] = along_q.first + j / 4;
            const double share = crossing * along_p.weights[j % 4] * along_q.weights[j / 4];
            if (share == 0 || !current.stored.contains(cell)) continue;
            Kokkos::atomic_add(&current(cell), scale.encode(per_cell_crossed * share));
          }
        }
      });
}

}  // namespace godwit::plasma
