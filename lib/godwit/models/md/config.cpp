#include "godwit/models/md/config.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace godwit::md {
namespace {

constexpr double furthest_coordinate = 1e7;

std::string too_far(double coordinate) {
  return fmt::format(
      "the box reaches {:.3g} from the origin, but the md model resolves positions only up to "
      "{:.0e}",
      coordinate, furthest_coordinate);
}

/// By Newton's method, since the last bit of `std::cbrt` differs between systems.
double cube_root(double x) {
  double root = std::ldexp(2.0, std::ilogb(x) / 3);
  for (int round = 0; round < 20; ++round) root = (2 * root + x / (root * root)) / 3;
  return root;
}

/// The domain whose cells are the unit cells of an fcc lattice of the config's density.
Domain read_lattice_domain(const ModelInput& input, const Section& md) {
  const double density = md.real("density", Sign::positive, 0.8442);
  if (density < 1e-15) md.refuse("density", "must be at least 1e-15");
  const double side = cube_root(4 / density);
  if (side < closest_approach * std::sqrt(2.0)) {
    md.refuse("density", fmt::format("is so high that the atoms overlap: they would be closer "
                                     "than {}",
                                     closest_approach));
  }
  Domain domain = input.domain;
  const Real3 upper = per_axis([&](int d) { return domain[d].lower + domain[d].cells * side; });
  if (std::ranges::max(upper) > furthest_coordinate) {
    input.domain_section.refuse("cells", too_far(std::ranges::max(upper)));
  }
  const Section& box = input.domain_section;
  const bool sized = box.given_by_user("upper") || box.given_by_user("cell_size");
  for (int d = 0; d < 3; ++d) {
    if (sized && std::fabs(domain[d].upper - upper[d]) > 1e-6 * (upper[d] - domain[d].lower)) {
      box.refuse("upper", fmt::format("must give cells the size {}, which md.density sets; leave "
                                      "it out, or add a particles section",
                                      side));
    }
    if (!sized)
      domain.axes[d] = Axis(domain[d].cells, domain[d].lower, upper[d], domain[d].boundary);
  }
  if (!sized) box.replace_default("upper", upper);
  return domain;
}

Lattice read_lattice(const Section& md, const Domain& domain) {
  if (!md.has("droplet")) return {domain, domain.box(), 0};
  const Section droplet = md.section("droplet", {"lower", "upper", "vapor_spacing"});
  const Limits cells{0, std::ranges::max(domain.box().upper)};
  const Box crystal{droplet.integers("lower", cells), droplet.integers("upper", cells)};
  if (crystal.empty() || crystal.intersection(domain.box()) != crystal) {
    droplet.refuse("upper", "must be above md.droplet.lower, and within domain.cells");
  }
  return {domain, crystal, static_cast<int>(droplet.integer("vapor_spacing", {0, 1'000'000}, 0))};
}

}  // namespace

Config::Config(const ModelInput& input) : seed(input.seed) {
  const Section md =
      input.config.section("md", {"density", "temperature", "cutoff", "skin", "droplet"});
  const Section& box = input.domain_section;
  if (input.domain.has(Boundary::absorb)) {
    box.refuse("boundary",
               "must be periodic or reflect in the md model, at both ends: it keeps the number of "
               "atoms fixed, so no wall may absorb");
  }
  if (input.config.has("particles")) {
    source.emplace(input);
    for (const char* key : {"density", "droplet", "temperature"}) {
      if (!md.has(key) || (source->drawn() && key == std::string_view("temperature"))) continue;
      md.refuse(key, fmt::format("has no effect with this particles section; remove it, or use "
                                 "--set md.{}=null",
                                 key));
    }
  }
  domain = source ? input.domain : read_lattice_domain(input, md);
  if (!source || source->drawn()) {
    temperature = md.real("temperature", Sign::not_negative, 1.44);
    if (*temperature > 1e6) md.refuse("temperature", "must be at most 1e6");
  }
  dt = input.time.real("dt", Sign::positive, 0.005);
  if (dt < 1e-9 || dt > 1e6) input.time.refuse("dt", "must be from 1e-9 to 1e6 in the md model");
  cutoff = md.real("cutoff", Sign::positive, 2.5);
  if (cutoff < 1 || cutoff > 100) md.refuse("cutoff", "must be from 1 to 100");
  skin = md.real("skin", Sign::not_negative, 0.5);
  if (skin > widest_skin) md.refuse("skin", fmt::format("must be at most {}", widest_skin));

  double furthest = 0;
  for (int d = 0; d < 3; ++d) {
    const Axis& axis = domain[d];
    furthest = std::max({furthest, std::fabs(axis.lower), std::fabs(axis.upper)});
    if (axis.boundary == Boundary::periodic && 2 * cutoff > axis.length * (1 + 1e-12)) {
      md.refuse("cutoff", fmt::format("is more than half the periodic box, which is {:.6g} long "
                                      "along {}: an atom would meet two images of another",
                                      axis.length, "xyz"[d]));
    }
    if (axis.length < 1e-3) box.refuse("upper", "must give the box sides of at least 0.001");
  }
  if (furthest > furthest_coordinate) {
    box.refuse("upper", too_far(furthest));
  }
  // The grid covers every ghost of any skin, so that the skin cannot change a result.
  grid.spacing = std::ldexp(1.0, std::ilogb(furthest + cutoff + 2 * widest_skin) + 1 - 51);
  for (Axis& axis : domain.axes) {
    axis = Axis(axis.cells, grid.snap(axis.lower), grid.snap(axis.upper), axis.boundary);
  }
  if (!source) lattice = read_lattice(md, domain);
  if (count() > max_particles) box.refuse("cells", "would hold more than 1e15 atoms");
}

}  // namespace godwit::md
