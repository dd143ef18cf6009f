// Where openPMD 1.1.0 puts things, and the attributes that it wants on them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "godwit/domain/decomposition.hpp"
#include "godwit/domain/domain.hpp"
#include "godwit/grid/field.hpp"
#include "godwit/io/derived.hpp"
#include "godwit/io/hdf5.hpp"
#include "godwit/particles/particles.hpp"

namespace godwit {

/// Which records to write. Positions and ids are always written.
struct Selection {
  bool has_attribute(const std::string& name) const;
  bool has_mesh(const std::string& name) const;

  std::optional<std::vector<std::string>> attributes;  // all, if there is no list
  std::optional<std::vector<std::string>> meshes;      // those of the state, if there is no list
  std::uint64_t id_stride = 1;  // one particle in about so many, chosen by its id
  /// Whether to add what viewers need: derived records, `vertices_path`, `points_path`, and a copy
  /// of the meshes without the axes of one cell.
  bool for_viewers = false;
};

/// All of a step's file but the values of its records. It owns copies of what it describes.
struct Frame {
  std::string base_path() const { return "/data/" + std::to_string(step) + '/'; }
  std::string species_path(const Species& of) const {
    return base_path() + "particles/" + of.name + '/';
  }
  /// The groups that each hold all meshes, with a slash at the end.
  std::vector<std::string> meshes_paths() const;
  /// A bound on the size of everything but the records' values.
  std::int64_t structure_bytes() const;

  std::int64_t step;
  double dt;
  Domain domain;
  Decomposition blocks;
  std::vector<Species> species;
  /// Of particles, by species and then by rank. Only the first rank needs them.
  std::vector<std::vector<std::uint64_t>> counts;
  std::vector<Mesh> meshes;  // those that are selected
  Derived derived;           // likewise, and with a list for each species
  Selection selection;
  std::string config;
  std::string version;  // of the program
};

/// Creates a frame's groups, attributes and unwritten datasets. It is not collective.
void lay_out_frame(hid_t file, const Frame& frame);

/// What ParaView's XDMF 3 readers need in order to show a species: the numbers 0, 1, 2... as its
/// connectivity, and its positions as one array.
inline std::string vertices_path(const std::string& species) {
  return "/xdmf/" + species + "/vertices";
}
inline std::string points_path(const std::string& species) {
  return "/xdmf/" + species + "/points";
}

/// The path of a component: "velocity/x", or just the record's name if it is a scalar.
std::string component_path(const std::string& record, int components, int component);

/// The path of each of a species' columns.
std::vector<std::string> column_paths(const Species& species);

/// The cells of a box, in a dataset of the whole grid.
h5::Slab slab_of(const Box& box);

}  // namespace godwit
