#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "godwit/domain/domain.hpp"
#include "godwit/io/openpmd_reader.hpp"
#include "godwit/particles/particles.hpp"

namespace godwit {

/// Why a particle cannot start at a position that `axis` does not admit.
std::string outside_message(const Axis& axis, double x);

struct ParticleFileChoice {
  std::filesystem::path path;
  std::optional<std::string> species;     // may be left out if there is only one
  std::optional<std::int64_t> iteration;  // likewise
};

/// The particles of one species in another program's openPMD file, in SI units.
class ParticleFile {
 public:
  /// Collective. Reads the whole file once, and throws `InputError` for the first fault in it.
  ParticleFile(const Communicator& comm, const ParticleFileChoice& choice, const Domain& domain);

  const std::filesystem::path& path() const { return path_; }
  std::int64_t count() const { return count_; }
  /// The largest speed along each axis.
  const Real3& top_speeds() const { return top_speeds_; }
  /// A hash of the particles, by which a restart knows the file again wherever it lies.
  std::uint64_t fingerprint() const { return fingerprint_; }

  /// The particles from `first` on. Without ids in the file, their places in it are their ids.
  std::vector<InitialParticle> read(std::int64_t first, std::int64_t count) const;

 private:
  void open(const Communicator& comm, const ParticleFileChoice& choice);
  void scan(const Communicator& comm);
  void scan_on(const Communicator& comm);

  std::filesystem::path path_;
  Domain domain_;
  std::optional<OpenPmdFile> file_;
  std::int64_t count_ = 0;
  std::optional<Component> id_;
  std::array<std::optional<Component>, 3> position_;
  std::array<std::optional<Component>, 3> offset_;
  std::array<std::optional<Component>, 3> motion_;  // velocity, or momentum
  std::array<std::optional<Component>, 3> momentum_offset_;
  std::optional<Component> mass_;       // only with momentum
  std::optional<Component> weighting_;  // only if it does not cancel
  double default_mass_ = 1;             // without a record of it; 1 leaves a velocity as it is
  int weighting_power_ = 0;

  Real3 top_speeds_{};
  std::uint64_t fingerprint_ = 0;
};

}  // namespace godwit
