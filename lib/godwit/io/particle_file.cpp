#include "godwit/io/particle_file.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <map>
#include <memory>
#include <numeric>

#include "godwit/comm/errors.hpp"
#include "godwit/comm/hash.hpp"
#include "godwit/comm/post_office.hpp"
#include "godwit/io/memory.hpp"
#include "godwit/io/requests.hpp"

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

constexpr std::int64_t piece_length = 2048;
template <class T>
using PieceOf = std::array<T, piece_length>;

/// A piece of a list, or of what stands for it if the file has none.
void take_piece(std::optional<ReadAhead<double>>& list, double fallback, std::int64_t first,
                std::int64_t count, PieceOf<double>& values) {
  if (list) {
    list->read(first, std::span(values).first(count));
  } else {
    std::fill_n(values.begin(), count, fallback);
  }
}

/// Adds a piece of a list, if there is one.
void add_piece(std::optional<ReadAhead<double>>& list, std::int64_t first, std::int64_t count,
               PieceOf<double>& values) {
  for (std::int64_t done = 0; list && done < count;) {
    const std::span<const double> terms = list->view(first + done, count - done);
    for (std::int64_t k = 0; k < std::ssize(terms); ++k) values[done + k] += terms[k];
    done += std::ssize(terms);
  }
}

bool is_finite(double value) { return std::fabs(value) <= std::numeric_limits<double>::max(); }

}  // namespace

/// Some consecutive particles, by columns, so that loops over them vectorise.
struct ParticleFile::Piece {
  Real3 position(std::int64_t k) const { return {x[0][k], x[1][k], x[2][k]}; }

  std::int64_t first;
  std::int64_t count;
  PieceOf<std::uint64_t> ids;
  std::array<PieceOf<double>, 3> x;
  std::array<PieceOf<double>, 3> v;
};

std::string outside_message(const Axis& axis, double x) {
  return fmt::format("{} is outside the domain, [{}, {})", x, axis.lower, axis.upper);
}

ParticleFile::ParticleFile(const Communicator& comm, const ParticleFileChoice& choice,
                           const Domain& domain)
    : comm_(&comm), path_(choice.path), domain_(domain) {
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
  std::vector<Component> found;
  std::vector<List*> lists;  // that they are for; null for the ids
  const auto want = [&](List* list, const std::string& path, bool required) {
    if (has(path)) {
      found.emplace_back(records, path);
      lists.push_back(list);
    } else if (required) {
      throw std::runtime_error(fmt::format("record {} is missing from {}", path, group));
    }
  };
  if (!has("position")) throw std::runtime_error("record position is missing from " + group);
  std::string motion = has("velocity") ? "velocity" : "momentum";
  // A plasma's `momentum` is scaled for viewers, while this record is in its positions' units.
  if (has("proper_velocity") && (choice.prefers_proper_velocity || !has("velocity"))) {
    motion = "proper_velocity";
  }
  if (!has(motion)) {
    throw std::runtime_error("record velocity, or momentum with mass, is missing from " + group);
  }
  for (int d = 0; d < 3; ++d) {
    // A file of fewer dimensions may leave out the axes that have one cell.
    const std::string axis = fmt::format("/{}", "xyz"[d]);
    want(&lists_.position[d], "position" + axis, domain_[d].cells > 1);
    want(&lists_.offset[d], "positionOffset" + axis, false);
    want(&lists_.motion[d], motion + axis, has("position" + axis));
    if (motion == "momentum") want(&lists_.momentum_offset[d], "momentumOffset" + axis, false);
  }
  if (!has("position/x") && !has("position/y") && !has("position/z")) {
    throw std::runtime_error("record position has none of x, y and z");
  }
  want(nullptr, "id", false);
  if (motion == "momentum") {
    want(&lists_.mass, "mass", !h5::has_attribute(records, "speciesType"));
    if (!has("mass")) default_mass_ = mass_of_species_type(records);
    weighting_power_ = weighting_power(records, "momentum") - weighting_power(records, "mass");
    if (weighting_power_ != 0) want(&lists_.weighting, "weighting", true);
  }
  count_ = particle_count(found);

  const Partition shares{count_, comm.size()};
  share_begin_ = shares.begin(comm.rank());
  share_end_ = shares.begin(comm.rank() + 1);
  for (std::size_t k = 0; k < found.size(); ++k) {
    if (lists[k] != nullptr) {
      lists[k]->emplace(found[k], share_begin_, share_end_, request_length(shares));
    } else {
      lists_.id.emplace(found[k], share_begin_, share_end_, request_length(shares));
    }
  }
}

// Returns false if any particle may be at fault.
bool ParticleFile::load(Piece& piece) const {
  const std::int64_t first = piece.first;
  const std::int64_t count = piece.count;
  if (lists_.id) {
    lists_.id->read(first, std::span(piece.ids).first(count));
  } else {
    std::iota(piece.ids.begin(), piece.ids.end(), first);
  }

  std::int64_t doubts = 0;
  const bool has_mass = lists_.mass || lists_.weighting || default_mass_ != 1;
  PieceOf<double> mass;
  if (has_mass) {
    PieceOf<double> weighting;
    take_piece(lists_.mass, default_mass_, first, count, mass);
    take_piece(lists_.weighting, 1, first, count, weighting);
    for (std::int64_t k = 0; k < count; ++k) {
      doubts += all(mass[k] > 0, weighting[k] > 0, is_finite(mass[k] + weighting[k])) ? 0 : 1;
      mass[k] = weighting_power_ > 0 ? mass[k] * weighting[k] : mass[k] / weighting[k];
    }
  }
  for (int d = 0; d < 3; ++d) {
    const Axis axis = domain_[d];
    PieceOf<double>& x = piece.x[d];
    PieceOf<double>& v = piece.v[d];
    take_piece(lists_.position[d], axis.lower + axis.length / 2, first, count, x);
    add_piece(lists_.offset[d], first, count, x);
    take_piece(lists_.motion[d], 0, first, count, v);
    add_piece(lists_.momentum_offset[d], first, count, v);
    if (has_mass) {
      for (std::int64_t k = 0; k < count; ++k) v[k] /= mass[k];
    }
    const double missing_offset = lists_.offset[d] ? -0.0 : 0.0;  // Adding -0 changes no value.
    for (std::int64_t k = 0; k < count; ++k) {
      x[k] += missing_offset;
      doubts += all(axis.contains(x[k]), is_finite(v[k])) ? 0 : 1;
    }
  }
  return doubts == 0;
}

void ParticleFile::require_sound(const Piece& piece, std::int64_t k) const {
  const std::int64_t index = piece.first + k;
  const auto refuse = [&](const std::string& record, const std::string& why) {
    throw std::runtime_error(
        fmt::format("record {}, index {} (id {}): {}", record, index, piece.ids[k], why));
  };
  const auto require_finite = [&](List& list) {
    const double value = list ? list->view(index, 1)[0] : 1;
    if (!is_finite(value)) refuse(list->component().path(), fmt::format("{} is not finite", value));
    return value;
  };
  for (List* list : {&lists_.mass, &lists_.weighting}) {
    const double value = require_finite(*list);
    if (value <= 0) refuse((*list)->component().path(), fmt::format("{} is not above 0", value));
  }
  for (int d = 0; d < 3; ++d) {
    if (domain_[d].admits(piece.x[d][k]) && is_finite(piece.v[d][k])) continue;
    for (auto* lists :
         {&lists_.position, &lists_.offset, &lists_.motion, &lists_.momentum_offset}) {
      require_finite((*lists)[d]);
    }
    if (!domain_[d].admits(piece.x[d][k])) {
      refuse(fmt::format("position/{}", "xyz"[d]), outside_message(domain_[d], piece.x[d][k]));
    }
    refuse(fmt::format("momentum/{}", "xyz"[d]), "over the mass, it is not finite");
  }
}

void ParticleFile::for_each_piece(std::int64_t first, std::int64_t count,
                                  const std::function<void(const Piece&)>& work) const {
  const std::int64_t end = first + count;
  const auto piece = std::make_unique<Piece>();
  for (piece->first = first; piece->first < end; piece->first += piece_length) {
    piece->count = std::min(piece_length, end - piece->first);
    if (!load(*piece)) {
      for (std::int64_t k = 0; k < piece->count; ++k) require_sound(*piece, k);
    }
    work(*piece);
  }

  const auto release = [&](auto&... lists) {
    ((lists ? lists->release_before(end) : void()), ...);
  };
  release(lists_.id, lists_.mass, lists_.weighting);
  for (int d = 0; d < 3; ++d) {
    release(lists_.position[d], lists_.offset[d], lists_.motion[d], lists_.momentum_offset[d]);
  }
}

void ParticleFile::read(std::int64_t first, std::span<InitialParticle> particles) const {
  for_each_piece(first, std::ssize(particles), [&](const Piece& piece) {
    for (std::int64_t k = 0; k < piece.count; ++k) {
      particles[piece.first - first + k] = {
          piece.ids[k], {piece.position(k), {piece.v[0][k], piece.v[1][k], piece.v[2][k]}}};
    }
  });
}

std::vector<InitialParticle> ParticleFile::read(std::int64_t first, std::int64_t count) const {
  std::vector<InitialParticle> particles(count);
  read(first, particles);
  return particles;
}

std::vector<Real3> ParticleFile::sample_positions(std::int64_t first, std::int64_t count) const {
  std::vector<Real3> positions;
  if (first < share_begin_ || first >= share_end_) {
    for (const InitialParticle& seed : read(first, count))
      positions.push_back(seed.motion.position);
    return positions;
  }
  for (std::int64_t k = 0; k < count; ++k) {
    positions.push_back(sample_[((first - share_begin_) / sample_stride_ + k) % sample_.size()]);
  }
  return positions;
}

// Adds the next piece of the share to the fingerprint, the top speeds and the sample.
void ParticleFile::note(const Piece& piece) {
  PieceOf<std::uint64_t> hashes;
  std::transform(piece.ids.begin(), piece.ids.end(), hashes.begin(),
                 [](std::uint64_t id) { return hash_id(id); });
  for (const auto* vector : {&piece.x, &piece.v}) {
    for (const PieceOf<double>& column : *vector) {
      for (std::int64_t k = 0; k < piece_length; ++k) {
        hashes[k] = hash(hashes[k], std::bit_cast<std::uint64_t>(column[k]));
      }
    }
  }
  fingerprint_ = std::accumulate(hashes.begin(), hashes.begin() + piece.count, fingerprint_);

  for (int d = 0; d < 3; ++d) {
    auto top = std::bit_cast<std::int64_t>(top_speeds_[d]);  // The maximum of bits vectorises.
    for (std::int64_t k = 0; k < piece.count; ++k) {
      top = std::max(top, std::bit_cast<std::int64_t>(std::fabs(piece.v[d][k])));
    }
    top_speeds_[d] = std::bit_cast<double>(top);
  }

  // At random within each stride, which could otherwise fall in with the order of the particles.
  while (true) {
    const std::int64_t index = share_begin_ + std::ssize(sample_) * sample_stride_ +
                               static_cast<std::int64_t>(hash_id(sample_.size()) % sample_stride_);
    if (index >= piece.first + piece.count) return;
    sample_.push_back(piece.position(index - piece.first));
  }
}

void ParticleFile::scan(const Communicator& comm) {
  // Before reading any: a small file can claim any number of constant or compressed particles.
  require_memory(comm, fmt::format("{} particles", count_),
                 static_cast<double>(count_) / comm.size() * sizeof(InitialParticle));
  constexpr std::int64_t least_samples = 1 << 14;
  sample_stride_ = std::max<std::int64_t>((share_end_ - share_begin_) / least_samples, 1);

  PostOffice office(comm, lists_.id ? count_ : 0);
  std::vector<std::uint64_t> ids;
  // A rank that finds a fault waits until the end, when a lower rank may have found an earlier one.
  std::string fault;
  const auto scan_batch = [&](std::int64_t first, std::int64_t count) {
    ids.clear();
    const auto scan_piece = [&](const Piece& piece) {
      note(piece);
      ids.insert(ids.end(), piece.ids.begin(), piece.ids.begin() + piece.count);
    };
    try {
      if (fault.empty()) for_each_piece(first, count, scan_piece);
    } catch (const std::exception& error) {
      fault = error.what();
    }
    if (lists_.id) office.post(ids);
  };
  Partition{count_, comm.size()}.for_each_batch(comm.rank(), rows_per_batch, scan_batch);
  comm.agree<InputError>([&] {
    if (!fault.empty()) throw std::runtime_error(fault);
  });
  if (const auto id = office.close()) {
    throw InputError(fmt::format("record id: {} belongs to more than one particle", *id));
  }
  MPI_Allreduce(MPI_IN_PLACE, top_speeds_.data(), 3, MPI_DOUBLE, MPI_MAX, comm.get());
  MPI_Allreduce(MPI_IN_PLACE, &fingerprint_, 1, MPI_UINT64_T, MPI_SUM, comm.get());
}

}  // namespace godwit
