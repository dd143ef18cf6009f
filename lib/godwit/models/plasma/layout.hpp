// Where a species starts. Its particles all have one weight, and lie on a lattice whose planes are
// closer together where it is denser. A particle's place is a function of its number alone.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "godwit/models/plasma/profile.hpp"

namespace godwit::plasma {

/// A layout as kernels see it.
struct Lattice {
  /// The bins into which an uneven layout cuts each axis. The density is constant within one.
  static constexpr int bins = 4096;

  /// An even lattice is numbered cell by cell, and an uneven one row by row.
  GODWIT_INLINE Real3 position(std::int64_t number) const {
    if (shares.empty()) {
      const Int3 cell = domain.box().cell(number / sites.volume());
      const Int3 site = sites.cell(number % sites.volume());
      return per_axis([&](int d) {
        const Axis& axis = domain[d];
        return axis.lower + (cell[d] + (site[d] + 0.5) / sites.upper[d]) / axis.cells_per_length;
      });
    }
    const Int3 plane = planes.cell(number);
    return per_axis([&](int d) { return quantile(d, (plane[d] + 0.5) / planes.upper[d]); });
  }

  /// Which of a cell's sites a particle has. They repeat through an uneven lattice too.
  GODWIT_INLINE std::int64_t site(std::int64_t number) const {
    if (shares.empty()) return number % sites.volume();
    const Int3 plane = planes.cell(number);
    return sites.index(per_axis([&](int d) { return plane[d] % sites.upper[d]; }));
  }

  /// The coordinate below which a share of the particles lies.
  GODWIT_INLINE double quantile(int d, double share) const {
    const double* below = shares.data() + std::int64_t{d} * (bins + 1);
    int bin = 0;
    for (int step = bins / 2; step > 0; step /= 2) bin += below[bin + step] <= share ? step : 0;
    const double along = bin + (share - below[bin]) / (below[bin + 1] - below[bin]);
    const double x = lower[d] + along / bins * (upper[d] - lower[d]);
    return x < domain[d].upper ? x : domain[d].last;
  }

  Domain domain;
  Box sites;   // in a cell of the full density
  Box planes;  // of an uneven lattice, across each axis
  Real3 lower;
  Real3 upper;
  std::span<const double> shares;  // for each axis, of the particles below each bin; none if even
};

class Layout {
 public:
  Layout() = default;
  /// The same particles in every cell.
  Layout(const Domain& domain, int per_cell);
  /// A density that is 0 outside a box, and the product of some profiles inside it. `per_cell` is
  /// for a product of 1. Throws `std::invalid_argument` if that makes no particles, or too many.
  Layout(const Domain& domain, int per_cell, const Real3& lower, const Real3& upper,
         const Profiles& profiles);

  bool even() const { return shares_.empty(); }
  bool varies_along(int axis) const { return varies_[axis]; }
  std::int64_t count() const;
  /// The part of the particles that lies in a block.
  double share_in(const Box& block) const;

  /// It reads its shares on the host. A kernel needs a copy of them.
  Lattice lattice() const;

 private:
  Lattice lattice_{};
  std::vector<double> shares_;
  std::array<bool, 3> varies_{};
};

}  // namespace godwit::plasma
