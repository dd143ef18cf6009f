#include "godwit/run/domain_settings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "godwit/domain/decomposition.hpp"

namespace godwit {
namespace {

std::array<Boundary, 3> read_boundaries(const Section& section) {
  const auto ends = section.end_choices("boundary", {"periodic", "reflect", "absorb"}, 0);
  std::array<Boundary, 3> boundaries{};
  for (int d = 0; d < 3; ++d) {
    const auto lower = static_cast<Boundary>(ends[d][0]);
    const auto upper = static_cast<Boundary>(ends[d][1]);
    if (lower == upper) {
      boundaries[d] = lower;
    } else if (lower == Boundary::periodic || upper == Boundary::periodic) {
      section.refuse("boundary", fmt::format("only one end of {} is periodic; an axis is periodic "
                                             "at both ends, or at neither",
                                             "xyz"[d]));
    } else {
      boundaries[d] =
          lower == Boundary::reflect ? Boundary::reflect_absorb : Boundary::absorb_reflect;
    }
  }
  return boundaries;
}

}  // namespace

std::optional<Int3> read_rank_grid(const Section& section, std::optional<int> ranks) {
  if (!section.has("ranks")) return std::nullopt;
  const Int3 grid = section.integers("ranks", {1, max_ranks});
  const double product = static_cast<double>(grid[0]) * grid[1] * grid[2];
  if (product > max_ranks) {
    section.refuse("ranks", fmt::format("there may be at most {} ranks in all", max_ranks));
  }
  if (ranks && product != *ranks) {
    section.refuse("ranks", fmt::format("{} x {} x {} is {:.0f}, but the number of ranks is {}",
                                        grid[0], grid[1], grid[2], product, *ranks));
  }
  return grid;
}

Domain read_domain(const Section& section, int ranks) {
  constexpr double max_cells = 1e15;
  section.expand("cells_per_rank", "cells", [&](const Section& given) {
    const Int3 block = given.integers("cells_per_rank", {1, max_cells_per_axis});
    const Int3 blocks = read_rank_grid(given, {}).value_or(even_factors(ranks, block));
    Node total = Node::list();
    for (int d = 0; d < 3; ++d) total.add(Node::integer(std::int64_t{block[d]} * blocks[d]));
    return total;
  });
  const Int3 cells = section.integers("cells", {1, max_cells_per_axis});
  if (static_cast<double>(cells[0]) * cells[1] * cells[2] > max_cells) {
    section.refuse("cells", fmt::format("there may be at most {:.0e} cells in all", max_cells));
  }
  const Int3 rank_grid = read_rank_grid(section, ranks).value_or(Int3{1, 1, 1});
  for (int d = 0; d < 3; ++d) {
    if (rank_grid[d] <= cells[d]) continue;
    section.refuse("ranks", fmt::format("there are more ranks ({}) than cells ({}) along {}",
                                        rank_grid[d], cells[d], "xyz"[d]));
  }
  const Real3 lower = section.reals("lower", Sign::any, Real3{});
  section.expand("cell_size", "upper", [&](const Section& given) {
    const Real3 size = given.reals("cell_size", Sign::positive);
    Node corner = Node::list();
    for (int d = 0; d < 3; ++d) corner.add(Node::real(lower[d] + cells[d] * size[d]));
    return corner;
  });
  const Real3 upper = section.reals(
      "upper", Sign::any, Real3{lower[0] + cells[0], lower[1] + cells[1], lower[2] + cells[2]});
  const std::array<Boundary, 3> boundary = read_boundaries(section);

  Domain domain;
  for (int d = 0; d < 3; ++d) {
    const double size = (upper[d] - lower[d]) / cells[d];
    const double furthest = std::max(std::fabs(lower[d]), std::fabs(upper[d]));
    if (upper[d] <= lower[d]) section.refuse("upper", "must be above domain.lower on every axis");
    if (size < 1e-30 || size > 1e30) {
      section.refuse("upper", "must give cells a size from 1e-30 to 1e30");
    }
    if (furthest > 1e11 * size) {
      section.refuse("lower", "is over 1e11 cells from the origin, too far to resolve a cell");
    }
    domain.axes[d] = Axis(cells[d], lower[d], upper[d], boundary[d]);
  }
  return domain;
}

std::optional<std::string> find_lost_precision(const Domain& domain, std::int64_t steps) {
  for (const Axis& axis : domain.axes) {
    const double furthest = std::max(std::fabs(axis.lower), std::fabs(axis.upper));
    const double error = static_cast<double>(steps) * axis.rounding() / 2;
    if (axis.cells == 1 || furthest < 4 * axis.length || error < 0.1 * axis.cell_size()) continue;
    return fmt::format(
        "is so far from the origin that, in double precision, {} steps can misplace a particle "
        "by {:.2g} cells; move the domain to the origin",
        steps, error / axis.cell_size());
  }
  return std::nullopt;
}

}  // namespace godwit
