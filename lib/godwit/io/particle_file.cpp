#include "godwit/io/particle_file.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <numeric>

#include "godwit/comm/errors.hpp"
#include "godwit/comm/hash.hpp"
#include "godwit/comm/post_office.hpp"
#include "godwit/io/memory.hpp"

namespace godwit {
namespace {

/// How many times a record has the macro-particle's weighting as a factor.
int weighting_power(hid_t species, const std::string& record) {
  if (!h5::exists(species, record)) return 0;
  const h5::Handle object = h5::open(species, record);
  if (!h5::has_attribute(object, "macroWeighted") ||
      h5::number<double>(object, "macroWeighted") == 0) {
    return 0;
  }
  if (!h5::has_attribute(object, "weightingPower")) return 1;
  const auto power = h5::number<double>(object, "weightingPower");
  if (power != 0 && power != 1) throw std::runtime_error(record + ": weightingPower is not 0 or 1");
  return static_cast<int>(power);
}

/// In kilograms (CODATA 2022). Files of the BeamPhysics extension name the kind of particle in the
/// attribute `speciesType`, and have no record of its mass.
double mass_of_species_type(hid_t species) {
  static const std::map<std::string, double> masses{{"electron", 9.1093837139e-31},
                                                    {"positron", 9.1093837139e-31},
                                                    {"muon", 1.883531627e-28},
                                                    {"proton", 1.67262192595e-27},
                                                    {"neutron", 1.67492750056e-27}};
  const std::string type = h5::text(species, "speciesType");
  for (const auto& [name, mass] : masses) {
    if (type == name || type == "anti-" + name || type == "anti" + name) return mass;
  }
  throw std::runtime_error(fmt::format(
      "record mass is missing, and Godwit does not know the mass of speciesType '{:.40}'", type));
}

std::uint64_t hash_seed(const InitialParticle& seed) {
  std::uint64_t h = hash_id(seed.id);
  for (const Real3& vector : {seed.motion.position, seed.motion.velocity}) {
    for (const double value : vector) h = hash(h, std::bit_cast<std::uint64_t>(value));
  }
  return h;
}

}  // namespace

std::string outside_message(const Axis& axis, double x) {
  return fmt::format("{} is outside the domain, [{}, {})", x, axis.lower, axis.upper);
}

ParticleFile::ParticleFile(const Communicator& comm, const ParticleFileChoice& choice,
                           const Domain& domain)
    : path_(choice.path), domain_(domain) {
  naming<InputError>(choice.path.string(), [&] {
    comm.agree<InputError>([&] { open(comm, choice); });
    scan(comm);
  });
}

void ParticleFile::open(const Communicator& comm, const ParticleFileChoice& choice) {
  const OpenPmdFile& file = file_.emplace(comm, choice.path, choice.iteration);
  const auto species = file.species();
  if (!choice.species && species.size() != 1) {
    throw std::runtime_error(
        fmt::format("a species must be chosen; its species are [{}]", fmt::join(species, ", ")));
  }
  const std::string group = file.species_path(choice.species ? *choice.species : species.front());
  const h5::Handle records = h5::open(file.root(), group);

  const auto has = [&](const std::string& record) { return h5::exists(records, record); };
  std::vector<Component> loaded;
  const auto load = [&](std::optional<Component>& target, const std::string& path, bool required) {
    if (has(path)) {
      loaded.push_back(target.emplace(records, path));
    } else if (required) {
      throw std::runtime_error(fmt::format("record {} is missing from {}", path, group));
    }
  };
  if (!has("position")) throw std::runtime_error("record position is missing from " + group);
  if (!has("velocity") && !has("momentum")) {
    throw std::runtime_error("record velocity, or momentum with mass, is missing from " + group);
  }
  const std::string motion = has("velocity") ? "velocity" : "momentum";
  for (int d = 0; d < 3; ++d) {
    // A file of fewer dimensions may leave out the axes that have one cell.
    const std::string axis = fmt::format("/{}", "xyz"[d]);
    load(position_[d], "position" + axis, domain_[d].cells > 1);
    load(offset_[d], "positionOffset" + axis, false);
    load(motion_[d], motion + axis, position_[d].has_value());
    if (motion == "momentum") load(momentum_offset_[d], "momentumOffset" + axis, false);
  }
  if (!position_[0] && !position_[1] && !position_[2]) {
    throw std::runtime_error("record position has none of x, y and z");
  }
  load(id_, "id", false);
  if (motion == "momentum") {
    load(mass_, "mass", !h5::has_attribute(records, "speciesType"));
    if (!mass_) default_mass_ = mass_of_species_type(records);
    weighting_power_ = weighting_power(records, "momentum") - weighting_power(records, "mass");
    if (weighting_power_ != 0) load(weighting_, "weighting", true);
  }
  count_ = particle_count(loaded);
}

std::vector<InitialParticle> ParticleFile::read(std::int64_t first, std::int64_t count) const {
  std::vector<std::uint64_t> ids(count);
  std::iota(ids.begin(), ids.end(), first);
  if (id_) id_->read(first, ids);

  // The fault at the least index is thrown, whichever record it is in.
  std::int64_t fault_index = count;
  std::string fault;
  const auto refuse = [&](std::int64_t k, const std::string& record, const std::string& why) {
    fault_index = k;
    fault = fmt::format("record {}, index {} (id {}): {}", record, first + k, ids[k], why);
  };
  const auto finite = [&](const std::optional<Component>& component, double fallback) {
    std::vector<double> list(count, fallback);
    if (component) component->read(first, list);
    for (std::int64_t k = 0; component && k < fault_index; ++k) {
      if (!std::isfinite(list[k]))
        refuse(k, component->path(), fmt::format("{} is not finite", list[k]));
    }
    return list;
  };

  std::vector<double> mass = finite(mass_, default_mass_);
  const std::vector<double> weighting = finite(weighting_, 1);
  for (std::int64_t k = 0; k < fault_index; ++k) {
    if (mass[k] <= 0) refuse(k, "mass", fmt::format("{} is not above 0", mass[k]));
    if (weighting[k] <= 0) refuse(k, "weighting", fmt::format("{} is not above 0", weighting[k]));
    mass[k] = weighting_power_ > 0 ? mass[k] * weighting[k] : mass[k] / weighting[k];
  }

  std::vector<InitialParticle> seeds(count);
  for (int d = 0; d < 3; ++d) {
    const Axis& axis = domain_[d];
    const std::vector<double> position = finite(position_[d], axis.lower + axis.length / 2);
    const std::vector<double> offset = finite(offset_[d], 0);
    const std::vector<double> motion = finite(motion_[d], 0);
    // Adding -0 changes no value, whereas adding +0 would change the sign of a zero.
    const std::vector<double> motion_offset = finite(momentum_offset_[d], -0.0);
    for (std::int64_t k = 0; k < fault_index; ++k) {
      seeds[k].id = ids[k];
      const double x = seeds[k].motion.position[d] = position[k] + offset[k];
      const double v = seeds[k].motion.velocity[d] = (motion[k] + motion_offset[k]) / mass[k];
      if (!axis.admits(x)) {
        refuse(k, fmt::format("position/{}", "xyz"[d]), outside_message(axis, x));
      } else if (!std::isfinite(v)) {
        refuse(k, fmt::format("momentum/{}", "xyz"[d]), "over the mass, it is not finite");
      }
    }
  }
  if (fault_index < count) throw std::runtime_error(fault);
  return seeds;
}

void ParticleFile::scan(const Communicator& comm) {
  // Before reading any: a small file can claim any number of constant or compressed particles.
  require_memory(comm, fmt::format("{} particles", count_),
                 static_cast<double>(count_) / comm.size() * sizeof(InitialParticle));
  // Only as many ranks as there are batches take part.
  const bool has_data = comm.rank() * rows_per_batch < count_;
  const Communicator readers = comm.split_if(has_data);
  comm.agree<InputError>([&] {
    if (has_data) scan_on(readers);
  });
  MPI_Allreduce(MPI_IN_PLACE, top_speeds_.data(), 3, MPI_DOUBLE, MPI_MAX, comm.get());
  MPI_Allreduce(MPI_IN_PLACE, &fingerprint_, 1, MPI_UINT64_T, MPI_SUM, comm.get());
}

void ParticleFile::scan_on(const Communicator& comm) {
  const Partition shares{count_, comm.size()};
  PostOffice office(comm, 0);
  // A rank that finds a fault waits until the end, when a lower rank may have found an earlier one.
  std::string fault;
  shares.for_each_batch(comm.rank(), rows_per_batch, [&](std::int64_t first, std::int64_t count) {
    std::vector<InitialParticle> seeds;
    try {
      if (fault.empty()) seeds = read(first, count);
    } catch (const std::exception& error) {
      fault = error.what();
    }
    std::vector<std::uint64_t> ids;
    for (const InitialParticle& seed : seeds) {
      ids.push_back(seed.id);
      fingerprint_ += hash_seed(seed);
      for (int d = 0; d < 3; ++d) {
        top_speeds_[d] = std::max(top_speeds_[d], std::fabs(seed.motion.velocity[d]));
      }
    }
    if (id_) office.post(ids, {});
  });
  comm.agree<InputError>([&] {
    if (!fault.empty()) throw std::runtime_error(fault);
  });
  if (const auto id = office.least_doubled()) {
    throw InputError(fmt::format("record id: {} belongs to more than one particle", *id));
  }
}

}  // namespace godwit
