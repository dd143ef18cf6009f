// Reads openPMD 1.x and 2.x files in HDF5, whoever wrote them. Once a file is open, each rank reads
// by itself, without MPI-IO, so a damaged file cannot leave ranks waiting for each other. Failures
// throw, without the file's path.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "godwit/io/hdf5.hpp"

namespace godwit {

/// How many particles a rank handles at a time, when it goes through a whole file.
inline constexpr std::int64_t rows_per_batch = 1 << 14;

/// A component of a record: a dataset, or a constant.
class Component {
 public:
  Component(hid_t parent, std::string path);

  const std::string& path() const { return path_; }
  const h5::Shape& shape() const { return shape_; }
  /// The number of values, in any number of dimensions.
  std::int64_t size() const;
  /// The length of a list, which it must be.
  std::int64_t length() const;

  bool is_constant() const { return !h5::is_dataset(object_); }
  /// Whether it is the constant 0, as most offsets are.
  bool is_zero() const;
  /// Whether it is a constant of shape [1], or of no shape. Several codes write a value that all
  /// particles share in this way, however many there are.
  bool fits_any_length() const { return is_constant() && length() == 1; }
  /// The factor that turns the stored values into SI units.
  double unit() const { return unit_; }
  /// Whether its type has more digits than a double, as a 64-bit integer has.
  bool is_wider_than_double() const { return wide_; }

  /// Reads consecutive values from `first` on, in SI units. The last dimension runs fastest.
  void read(std::int64_t first, std::span<double> values) const;
  /// Reads from a list of whole numbers that are not negative, of an integer or a floating-point
  /// type.
  void read(std::int64_t first, std::span<std::uint64_t> values) const;
  /// Reads values as a `double` or a `long double`, without `unit`.
  template <class T>
  void read_stored(std::int64_t first, std::span<T> values) const;

 private:
  std::string path_;
  h5::Handle object_;
  h5::Shape shape_;
  double unit_ = 1;
  bool wide_ = false;
  bool unsigned_ = false;
  bool signed_ = false;  // Neither is true of a floating-point type.
};

/// The number of particles in some components of one species. Throws if they disagree on it.
std::int64_t particle_count(std::span<const Component> components);

/// `count` values of a list, from `first` on.
inline h5::Slab list_slab(std::int64_t first, std::size_t count) {
  return {h5::Shape(1, first), h5::Shape(1, count)};
}

/// One iteration of a file.
class OpenPmdFile {
 public:
  /// The iteration may be left out if the file has only one.
  explicit OpenPmdFile(const std::filesystem::path& path,
                       std::optional<std::int64_t> iteration = {});

  /// Collective. Only the first rank reads the metadata. This and the next throw only after their
  /// last message, so they may be called inside `Communicator::agree`.
  OpenPmdFile(const Communicator& comm, const std::filesystem::path& path,
              std::optional<std::int64_t> iteration = {});

  /// Collective. All iterations of a file, in ascending order. There is at least one.
  static std::vector<OpenPmdFile> every_iteration(const Communicator& comm,
                                                  const std::filesystem::path& path);

  hid_t root() const { return file_; }
  std::int64_t step() const { return step_; }
  double time() const;
  /// The absolute path of the iteration's group.
  const std::string& base_path() const { return base_; }

  /// Whether the records of the only species lie directly in the particles' group, as the
  /// BeamPhysics extension has them. That species is named by its `speciesType`, or "particles".
  bool has_ungrouped_species() const;
  std::vector<std::string> species() const;
  /// The absolute path of a species' group.
  std::string species_path(const std::string& species) const;
  /// The absolute path of the meshes' group, if the file has any.
  std::optional<std::string> meshes_path() const;

  /// The components in the group of a species or the meshes, as "id" or "position/x".
  std::vector<std::string> components(const std::string& group) const;
  Component component(const std::string& group, const std::string& path) const;

 private:
  OpenPmdFile(h5::Handle file, std::int64_t step, std::string base);
  OpenPmdFile(h5::Handle file, std::optional<std::int64_t> iteration);

  std::optional<std::string> group_path(const std::string& attribute) const;
  /// The names in a group, but for the meshes' own group, which may lie beside the particles.
  std::vector<std::string> members(const std::string& group) const;

  h5::Handle file_;
  std::int64_t step_ = 0;
  std::string base_;
};

/// The record that a component belongs to.
inline std::string record_of(const std::string& component) {
  return component.substr(0, component.find('/'));
}

}  // namespace godwit
