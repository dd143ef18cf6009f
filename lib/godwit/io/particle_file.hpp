#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "godwit/domain/domain.hpp"
#include "godwit/io/read_ahead.hpp"
#include "godwit/particles/particles.hpp"

namespace godwit {

/// Why a particle cannot start at a position that `axis` does not admit.
std::string outside_message(const Axis& axis, double x);

struct ParticleFileChoice {
  std::filesystem::path path;
  std::optional<std::string> species;     // may be left out if there is only one
  std::optional<std::int64_t> iteration;  // likewise
  /// Whether a record `proper_velocity`, if there is one, is preferred even to `velocity`.
  bool prefers_proper_velocity = false;
};

/// The particles of one species in another program's openPMD file, in SI units.
class ParticleFile {
 public:
  /// Collective. Reads the whole file once, and throws `InputError` for the first fault in it.
  ParticleFile(const Communicator& comm, const ParticleFileChoice& choice, const Domain& domain);

  const std::filesystem::path& path() const { return path_; }
  /// The ranks that opened it, for as long as their communicator lives.
  const Communicator& comm() const { return *comm_; }
  std::int64_t count() const { return count_; }
  /// The largest speed along each axis.
  const Real3& top_speeds() const { return top_speeds_; }
  /// A hash of the particles, by which a restart knows the file again wherever it lies.
  std::uint64_t fingerprint() const { return fingerprint_; }

  /// The particles from `first` on. Without ids in the file, their places in it are their ids. A
  /// rank that goes through its even share in order makes few requests, however small its batches.
  void read(std::int64_t first, std::span<InitialParticle> particles) const;
  std::vector<InitialParticle> read(std::int64_t first, std::int64_t count) const;

  /// The positions of some particles that stand for those from `first` on, to choose blocks by. In
  /// the rank's even share, they come from a sample that was kept, and the file is not read.
  std::vector<Real3> sample_positions(std::int64_t first, std::int64_t count) const;

 private:
  using List = std::optional<ReadAhead<double>>;
  struct Lists {
    std::optional<ReadAhead<std::uint64_t>> id;
    std::array<List, 3> position;
    std::array<List, 3> offset;
    std::array<List, 3> motion;  // velocity, or momentum
    std::array<List, 3> momentum_offset;
    List mass;       // only with momentum
    List weighting;  // only if it does not cancel
  };
  struct Piece;

  void open(const Communicator& comm, const ParticleFileChoice& choice);
  void scan(const Communicator& comm);
  void note(const Piece& piece);
  /// Throws for the first fault in the particles.
  void for_each_piece(std::int64_t first, std::int64_t count,
                      const std::function<void(const Piece&)>& work) const;
  bool load(Piece& piece) const;
  void require_sound(const Piece& piece, std::int64_t k) const;

  const Communicator* comm_;
  std::filesystem::path path_;
  Domain domain_;
  std::optional<OpenPmdFile> file_;
  std::int64_t count_ = 0;
  std::int64_t share_begin_ = 0;
  std::int64_t share_end_ = 0;
  mutable Lists lists_;
  double default_mass_ = 1;  // without a record of it; 1 leaves a velocity as it is
  int weighting_power_ = 0;

  Real3 top_speeds_{};
  std::uint64_t fingerprint_ = 0;
  std::int64_t sample_stride_ = 1;
  std::vector<Real3> sample_;  // one position from each stride of the share
};

}  // namespace godwit
