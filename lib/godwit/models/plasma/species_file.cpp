#include "godwit/models/plasma/species_file.hpp"

#include <fmt/format.h>

#include <cmath>
#include <limits>

#include "godwit/comm/errors.hpp"
#include "godwit/comm/reduction.hpp"

namespace godwit::plasma {
namespace {

// CODATA 2022
constexpr double light_speed = 299792458;
constexpr double electron_mass = 9.1093837139e-31;
constexpr double elementary_charge = 1.602176634e-19;
constexpr double permittivity = 8.8541878188e-12;

constexpr double largest_proper_speed = 1e8;

double attribute_or(hid_t object, const std::string& name, double fallback) {
  return h5::has_attribute(object, name) ? h5::number<double>(object, name) : fallback;
}

/// Collective. The value of a scalar record, which all particles must share.
std::optional<double> common_value(const Communicator& comm, hid_t species,
                                   const std::string& record, std::int64_t count) {
  std::optional<double> common;
  comm.agree<InputError>([&] {
    if (count == 0 || !h5::exists(species, record)) return;
    const Component component(species, record);
    component.read(0, std::span(&common.emplace(), 1));
    if (!std::isfinite(*common)) throw std::runtime_error("record " + record + " is not finite");
    if (component.is_constant()) return;
    Partition{count, comm.size()}.for_each_batch(
        comm.rank(), rows_per_batch, [&](std::int64_t first, std::int64_t length) {
          std::vector<double> values(std::max<std::int64_t>(length, 0));
          if (length > 0) component.read(first, values);
          for (const double value : values) {
            if (std::fabs(value - *common) <= 1e-6 * std::fabs(*common)) continue;
            throw std::runtime_error(fmt::format(
                "record {} has both {} and {}, but all particles of a species must have the same",
                record, *common, value));
          }
        });
  });
  return common;
}

}  // namespace

FileUnits FileUnits::si(double density) {
  const double frequency = elementary_charge * std::sqrt(density / (permittivity * electron_mass));
  return {light_speed / frequency, light_speed, electron_mass, elementary_charge, density};
}

Domain FileUnits::of(const Domain& domain) const {
  Domain scaled = domain;
  if (length == 1) return scaled;
  for (Axis& axis : scaled.axes) {
    axis = Axis(axis.cells, axis.lower * length, axis.upper * length, axis.boundary);
  }
  return scaled;
}

SpeciesFile::SpeciesFile(const ModelInput& input, ParticleFileChoice& choice,
                         const FileUnits& units)
    : domain_(input.domain), units_(units) {
  choice.prefers_proper_velocity = true;
  file_ = input.open_particles(choice, units.of(domain_));
  const Communicator& comm = file_->comm();
  naming<InputError>(fmt::format("{}: species {}", choice.path.string(), *choice.species), [&] {
    std::optional<OpenPmdFile> file;
    std::optional<h5::Handle> species;
    comm.agree<InputError>([&] {
      file.emplace(comm, choice.path, choice.iteration);
      species.emplace(h5::open(file->root(), file->species_path(*choice.species)));
      read_attributes(*species);
      time_ahead *= attribute_or(h5::open(file->root(), file->base_path()), "timeUnitSI", 1);
    });
    read_constants(comm, *species);
    comm.agree<InputError>([&] { read_parameters(file->root(), *choice.species); });
    scan(comm);
  });
}

void SpeciesFile::read_attributes(hid_t species) {
  const auto time_of = [&](const std::string& record) {
    return attribute_or(h5::open(species, record), "timeOffset", 0);
  };
  std::string motion = "momentum";
  for (const char* better : {"velocity", "proper_velocity"}) {
    if (h5::exists(species, better)) motion = better;
  }
  proper_ = motion != "velocity";
  time_ahead = (time_of(motion) - time_of("position")) * units_.speed / units_.length;
  if (h5::exists(species, "id") && count() > 0) ids.emplace();
  // Snapshots give this one record a unit, for openPMD-viewer.
  if (motion == "momentum" && units_.speed == 1 && h5::exists(species, "momentum/x") &&
      Component(species, "momentum/x").unit() == light_speed) {
    units_.speed = light_speed;
  }
}

void SpeciesFile::read_constants(const Communicator& comm, hid_t species) {
  const std::optional<double> weighting = common_value(comm, species, "weighting", count());
  if (weighting && *weighting <= 0) throw InputError("record weighting is not above 0");
  const auto of_one = [&](const std::string& record, double unit) {
    std::optional<double> value = common_value(comm, species, record, count());
    if (!value) return value;
    const bool of_all = attribute_or(h5::open(species, record), "macroWeighted", 0) != 0;
    return std::optional(*value / (of_all ? weighting.value_or(1) : 1) / unit);
  };
  constants.charge = of_one("charge", units_.charge);
  constants.mass = of_one("mass", units_.mass);
  if (!weighting) return;
  // Along an axis that the file leaves out, its weighting is for a unit of length.
  double in_cell = units_.density;
  for (int d = 0; d < 3; ++d) {
    if (!h5::exists(species, fmt::format("position/{}", "xyz"[d]))) continue;
    in_cell *= domain_[d].cell_size() * units_.length;
  }
  constants.weight = *weighting / in_cell;
}

// A checkpoint has none of those records, and no record tells how dense the densest part is.
void SpeciesFile::read_parameters(hid_t root, const std::string& name) {
  if (!h5::exists(root, "parameters")) return;
  const h5::Handle stored = h5::open(root, "parameters");
  const std::string prefix = "plasma.species." + name + '.';
  if (!h5::has_attribute(stored, prefix + "density")) return;
  const auto of = [&](const char* key) { return h5::number<double>(stored, prefix + key); };
  const auto along = [&](const std::string& key, int d) {
    return h5::numbers<double>(stored, "domain." + key).at(d);
  };
  double weight = of("density") / of("per_cell");
  for (int d = 0; d < 3; ++d) {
    weight *= (along("upper", d) - along("lower", d)) / along("cells", d) / domain_[d].cell_size();
  }
  constants = {constants.charge.value_or(of("charge")), constants.mass.value_or(of("mass")),
               constants.weight.value_or(weight), of("density")};
}

Real3 SpeciesFile::place(const Real3& stored) const {
  return per_axis([&](int d) {
    const Axis& axis = domain_[d];
    double x = stored[d] / units_.length;
    if (axis.boundary != Boundary::periodic) return std::clamp(x, axis.lower, axis.last);
    axis.apply_boundary(x);
    return x;
  });
}

std::vector<InitialParticle> SpeciesFile::read(std::int64_t first, std::int64_t count) const {
  if (count <= 0) return {};
  std::vector<InitialParticle> particles = file_->read(first, count);
  for (auto& [id, motion] : particles) {
    motion.position = place(motion.position);
    Real3& u = motion.velocity;
    for (double& component : u) component /= units_.speed;
    const double speed = std::sqrt(dot(u, u));
    if (!(speed < (proper_ ? largest_proper_speed : 1))) {
      throw std::runtime_error(fmt::format(
          "particle {} has a {} of {:.3g} times that of light; for a file in SI units, give "
          "plasma.file_density",
          id, proper_ ? "proper speed" : "speed", speed));
    }
    if (!proper_) u = plus({}, 1 / std::sqrt(1 - speed * speed), u);
  }
  return particles;
}

std::vector<Real3> SpeciesFile::positions(std::int64_t first, std::int64_t count) const {
  std::vector<Real3> found;
  for (const InitialParticle& particle : read(first, count))
    found.push_back(particle.motion.position);
  return found;
}

// The sums are exact, so that nothing that follows from them depends on the ranks.
void SpeciesFile::scan(const Communicator& comm) {
  if (count() == 0) return;
  const auto total = static_cast<double>(count());
  const double top = std::max(1.0, std::ranges::max(file_->top_speeds()) / units_.speed);
  const FixedPoint scale = FixedPoint::fine(total * (proper_ ? top * top : 1e16));
  std::vector<Tally> sums(12);  // of x over the length and of u, each with its square
  std::array<std::uint64_t, 2> least{~std::uint64_t{0}, ~std::uint64_t{0}};  // of id, and of ~id
  const auto add = [&](int k, double value) {
    sums[2 * static_cast<std::size_t>(k)] += scale.term(value);
    sums[2 * static_cast<std::size_t>(k) + 1] += scale.term(value * value);
  };
  comm.agree<InputError>([&] {
    Partition{count(), comm.size()}.for_each_batch(
        comm.rank(), rows_per_batch, [&](std::int64_t first, std::int64_t length) {
          for (const auto& [id, motion] : read(first, length)) {
            least = {std::min(least[0], id), std::min(least[1], ~id)};
            for (int d = 0; d < 3; ++d) {
              add(d, (motion.position[d] - domain_[d].lower) / domain_[d].length);
              add(3 + d, motion.velocity[d]);
            }
          }
        });
  });
  sums = all_reduce(comm, sums);
  const std::uint64_t first_id = comm.least(least[0]).value();
  const std::uint64_t last_id = ~comm.least(least[1]).value();
  if (ids) ids = {first_id, last_id};
  const auto moments = [&](std::size_t k) {
    const double mean = scale.decode(sums[2 * k]) / total;
    return std::pair(mean,
                     std::sqrt(std::max(scale.decode(sums[2 * k + 1]) / total - mean * mean, 0.0)));
  };
  for (int d = 0; d < 3; ++d) {
    position.mean[d] = domain_[d].lower + moments(d).first * domain_[d].length;
    position.deviation[d] = moments(d).second * domain_[d].length;
    std::tie(proper_velocity.mean[d], proper_velocity.deviation[d]) = moments(3 + d);
  }
}

}  // namespace godwit::plasma
