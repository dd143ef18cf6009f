#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "godwit/io/particle_file.hpp"
#include "godwit/models/model.hpp"

namespace godwit::plasma {

/// The plasma's units, in those of a file.
struct FileUnits {
  /// SI units, if electrons of a density in 1 / m^3 have the plasma frequency 1.
  static FileUnits si(double density);
  Domain of(const Domain& domain) const;

  double length = 1;
  double speed = 1;
  double mass = 1;
  double charge = 1;
  double density = 1;
};

/// One species of an openPMD file, in the plasma's units.
class SpeciesFile {
 public:
  /// What its particles have in common, if the file says.
  struct Constants {
    std::optional<double> charge;
    std::optional<double> mass;
    std::optional<double> weight;   // as in `Population`
    std::optional<double> density;  // likewise; only Godwit's own files have it
  };
  /// The mean and the standard deviation of each component of a vector.
  struct Moments {
    Real3 mean{};
    Real3 deviation{};
  };

  /// Collective. Reads all particles, and throws `InputError` for a fault in them.
  SpeciesFile(const ModelInput& input, ParticleFileChoice& choice, const FileUnits& units);

  std::int64_t count() const { return file_->count(); }
  /// The particles from `first` on, with their proper velocities.
  std::vector<InitialParticle> read(std::int64_t first, std::int64_t count) const;
  std::vector<Real3> positions(std::int64_t first, std::int64_t count) const;

  Constants constants;
  Moments position;
  Moments proper_velocity;
  double time_ahead = 0;  // of the proper velocity, over the position
  /// The least and the greatest id, if the file has any.
  std::optional<std::array<std::uint64_t, 2>> ids;

 private:
  void read_attributes(hid_t species);
  void read_constants(const Communicator& comm, hid_t species);
  void read_parameters(hid_t root, const std::string& name);
  void scan(const Communicator& comm);
  Real3 place(const Real3& stored) const;

  Domain domain_;
  FileUnits units_;
  std::shared_ptr<const ParticleFile> file_;
  bool proper_ = true;  // whether the file has u, and not v
};

}  // namespace godwit::plasma
