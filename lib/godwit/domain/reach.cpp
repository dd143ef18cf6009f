#include "godwit/domain/reach.hpp"

#include <cmath>
#include <set>

namespace godwit {

Int3 cells_within(const Domain& domain, const Real3& distance) {
  return per_axis([&](int d) {
    const Axis& axis = domain[d];
    const double cells = (distance[d] * (1 + 1e-9) + 4 * axis.rounding()) * axis.cells_per_length;
    return static_cast<int>(std::fmin(std::floor(cells) + 1, axis.cells));
  });
}

std::vector<int> ranks_near(const Domain& domain, const Decomposition& blocks, const Box& box,
                            const Int3& cells) {
  std::set<int> ranks;
  const Box images{{-1, -1, -1}, {2, 2, 2}};
  for (std::int64_t image = 0; image < images.volume(); ++image) {
    Box near;
    for (int d = 0; d < 3; ++d) {
      const std::int64_t period = domain[d].boundary == Boundary::periodic ? domain[d].cells : 0;
      const auto in_grid = [&](std::int64_t cell) {
        return static_cast<int>(
            std::clamp<std::int64_t>(cell + images.cell(image)[d] * period, 0, domain[d].cells));
      };
      near.lower[d] = in_grid(std::int64_t{box.lower[d]} - cells[d]);
      near.upper[d] = in_grid(std::int64_t{box.upper[d]} + cells[d]);
    }
    blocks.for_each_overlap(near, [&](int rank, const Box& /*overlap*/) { ranks.insert(rank); });
  }
  return {ranks.begin(), ranks.end()};
}

}  // namespace godwit
