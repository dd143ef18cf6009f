#pragma once

#include <map>
#include <memory>
#include <optional>

#include "godwit/models/plasma/parameters.hpp"
#include "godwit/models/plasma/species_file.hpp"

namespace godwit::plasma {

/// What a plasma takes from `plasma.file`: some or all of its species, and perhaps E and B.
class StartFile {
 public:
  /// The most that a file's E may miss Gauss's law by, in the unit of `gauss_error`.
  static constexpr double gauss_tolerance = 1e-8;

  /// Collective. Opens the fields.
  StartFile(const ModelInput& input, const Section& plasma);

  /// Collective. Opens a species, and describes it in the terms of one that is drawn.
  Population read_species(const ModelInput& input, const std::string& name, const Section& section);

  /// It is absolute once anything has been opened.
  std::string path() const { return choice_.path; }
  bool has_fields() const { return e_ != nullptr; }
  /// Whether E is taken as it is, and not made to satisfy Gauss's law.
  bool keeps_e() const { return keeps_e_; }
  /// At least the magnitude of E or B anywhere.
  double strongest_e() const;
  double strongest_b() const;

  const SpeciesFile& species(const std::string& name) const { return species_.at(name); }
  /// Collective. Creates a species' particles, with the u that the file has.
  void load_species(const Parameters& plasma, int index, State& state) const;
  /// Sets the fields' own cells.
  void load_fields(const State& state) const;

  /// Throws `InputError`.
  [[noreturn]] void refuse(const std::string& why) const;

  /// An id above all of the file's, if those are distinct among its species, and leave room for
  /// the species that are drawn. If not, all particles get the usual ones.
  std::optional<std::int64_t> first_free_id(const Parameters& plasma) const;

 private:
  std::string key_;  // with its place in the config
  ParticleFileChoice choice_;
  FileUnits units_;
  std::map<std::string, SpeciesFile> species_;
  std::shared_ptr<const MeshFile> e_;
  std::shared_ptr<const MeshFile> b_;
  bool keeps_e_ = false;
};

}  // namespace godwit::plasma
