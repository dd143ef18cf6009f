#include "godwit/models/plasma/layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "godwit/domain/decomposition.hpp"

namespace godwit::plasma {

Layout::Layout(const Domain& domain, int per_cell) {
  lattice_.domain = domain;
  lattice_.sites.upper = even_factors(per_cell, domain.box().upper);
}

Layout::Layout(const Domain& domain, int per_cell, const Real3& lower, const Real3& upper,
               const Profiles& profiles)
    : Layout(domain, per_cell) {
  constexpr int bins = Lattice::bins;
  for (int d = 0; d < 3; ++d) {
    const Axis& axis = domain[d];
    const auto [first, last] = profiles[d].support();
    const bool flat = axis.cells == 1;
    const double from = lattice_.lower[d] =
        flat ? axis.lower : std::max({axis.lower, lower[d], first});
    const double to = lattice_.upper[d] =
        flat ? axis.upper : std::min({axis.upper, upper[d], last});
    const double bin_size = std::max(to - from, 0.0) / bins;
    std::vector<double> below{0};
    for (int bin = 0; bin < bins; ++bin) {
      below.push_back(below.back() + profiles[d](from + (bin + 0.5) * bin_size));
    }
    const double planes =
        std::round(below.back() * bin_size * axis.cells_per_length * lattice_.sites.upper[d]);
    if (!(planes >= 1)) {
      throw std::invalid_argument(fmt::format(
          "its region and profile leave no particle in the domain along {}; widen or move them, or "
          "raise per_cell",
          "xyz"[d]));
    }
    if (planes > 2e9) {
      throw std::invalid_argument(
          fmt::format("has over 2e9 particles in a row along {}; lower per_cell", "xyz"[d]));
    }
    lattice_.planes.upper[d] = static_cast<int>(planes);
    for (const double sum : below) shares_.push_back(sum / below.back());
    varies_[d] = profiles[d].varies();
  }
}

std::int64_t Layout::count() const {
  return even() ? lattice_.sites.volume() * lattice_.domain.box().volume()
                : lattice_.planes.volume();
}

double Layout::share_in(const Box& block) const {
  const auto below = [&](int d, int cell) {
    const Axis& axis = lattice_.domain[d];
    if (even()) return static_cast<double>(cell) / axis.cells;
    const double x = axis.lower + cell * axis.cell_size();
    const double along =
        std::clamp((x - lattice_.lower[d]) / (lattice_.upper[d] - lattice_.lower[d]), 0.0, 1.0) *
        Lattice::bins;
    const int bin = std::min(static_cast<int>(along), Lattice::bins - 1);
    const int index = d * (Lattice::bins + 1) + bin;
    return std::lerp(shares_[index], shares_[index + 1], along - bin);
  };
  double share = 1;
  for (int d = 0; d < 3; ++d) share *= below(d, block.upper[d]) - below(d, block.lower[d]);
  return share;
}

Lattice Layout::lattice() const {
  Lattice lattice = lattice_;
  lattice.shares = shares_;
  return lattice;
}

}  // namespace godwit::plasma
