#include "godwit/models/plasma/absorption.hpp"

#include "godwit/models/plasma/shapes.hpp"

namespace godwit::plasma {
namespace {

/// A particle's weights on the corners along an axis, from its coordinate in cells.
struct Corners {
  KOKKOS_INLINE_FUNCTION Corners(int order, double along) {
    const double start = along - (order - 1) / 2.0;
    first = static_cast<int>(floor(start));
    weights = spline<1>(start - first, 1);
    if (order == 2) weights = spline<2>(start - first, 1);
    if (order == 3) weights = spline<3>(start - first, 1);
  }

  KOKKOS_INLINE_FUNCTION double on(int corner) const {
    return corner >= first && corner < first + 4 ? weights[corner - first] : 0;
  }

  int first;
  Weights<double> weights;
};

/// Those next to a block, though a push may have wrapped the particle round a periodic axis.
KOKKOS_INLINE_FUNCTION Corners corners_near(const Domain& domain, const Box& block, int d,
                                            int order, double x) {
  const Axis& axis = domain[d];
  if (axis.cells == 1) return {1, 0.0};
  Corners corners(order, axis.coordinate(x));
  const double cell = floor(axis.coordinate(x));
  if (cell < block.lower[d] - 1) corners.first += axis.cells;
  if (cell > block.upper[d]) corners.first -= axis.cells;
  return corners;
}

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
        const Corners before(order, domain[n].coordinate(x[n]));
        const Corners after(order, wall.corner);
        const Corners along_p = corners_near(domain, block, p, order, x[p]);
        const Corners along_q = corners_near(domain, block, q, order, x[q]);
        double crossing = 0;  // the part of its charge that goes up along an edge
        Int3 cell{};
        for (cell[n] = wall.corner - 2; cell[n] < wall.corner + 2; ++cell[n]) {
          crossing += before.on(cell[n]) - after.on(cell[n]);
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
