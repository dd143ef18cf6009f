#pragma once

#include <array>
#include <cstdint>

#include "godwit/domain/domain.hpp"

namespace godwit::md {

/// The sites at which atoms start: four in each cell of an fcc crystal, and round the crystal a
/// vapour with one atom in every so many cells along each axis.
class Lattice {
 public:
  Lattice(const Domain& domain, const Box& crystal, int vapor_spacing)
      : domain_(domain), crystal_(crystal), spacing_(vapor_spacing) {
    if (spacing_ == 0) return;
    const auto sites_below = [&](const Int3& corner) {
      return per_axis([&](int d) { return (corner[d] + spacing_ - 1) / spacing_; });
    };
    vapor_ = Box{{}, sites_below(domain.box().upper)}.without(
        {sites_below(crystal.lower), sites_below(crystal.upper)});
  }

  /// The number of sites in some cells.
  std::int64_t count(const Box& cells) const {
    std::int64_t sites = 4 * crystal_.intersection(cells).volume();
    if (spacing_ == 0) return sites;
    const Box coarse{per_axis([&](int d) { return (cells.lower[d] + spacing_ - 1) / spacing_; }),
                     per_axis([&](int d) { return (cells.upper[d] + spacing_ - 1) / spacing_; })};
    for (const Box& part : vapor_) sites += part.intersection(coarse).volume();
    return sites;
  }

  /// Sites are a quarter of a cell from the cells' faces, and so from any wall.
  GODWIT_INLINE Real3 position(std::int64_t id) const {
    Int3 cell{};
    int corner = 0;
    if (id < 4 * crystal_.volume()) {
      cell = crystal_.cell(id / 4);
      corner = static_cast<int>(id % 4);
    }
    std::int64_t rest = id - 4 * crystal_.volume();
    for (const Box& part : vapor_) {
      if (rest >= 0 && rest < part.volume()) {
        cell = per_axis([&](int d) { return part.cell(rest)[d] * spacing_; });
      }
      rest -= part.volume();
    }
    return per_axis([&](int d) {
      const double within = corner == 0 || corner == d + 1 ? 0.25 : 0.75;
      return domain_[d].lower + (cell[d] + within) * (domain_[d].length / domain_[d].cells);
    });
  }

 private:
  Domain domain_;
  Box crystal_;
  int spacing_;                 // in cells; 0 if there is no vapour
  std::array<Box, 6> vapor_{};  // in units of that spacing
};

}  // namespace godwit::md
