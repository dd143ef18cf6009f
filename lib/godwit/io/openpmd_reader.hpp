// Reads openPMD 1.x files in HDF5, whoever wrote them. Each rank reads by itself, without MPI-IO,
// so a damaged file cannot leave ranks waiting for each other. Failures throw, without the path.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "godwit/io/hdf5.hpp"

namespace godwit {

/// How many particles or cells a rank reads at a time, when it goes through a whole file.
inline constexpr std::int64_t rows_per_batch = 1 << 16;

/// A component of a record: a dataset, or a constant.
class Component {
 public:
  Component(hid_t parent, std::string path);

  const std::string& path() const { return path_; }
  const h5::Shape& shape() const { return shape_; }
  /// The length of a list, which it must be.
  std::int64_t length() const;

  /// In SI units.
  void read(const h5::Slab& slab, std::span<double> values) const;
  /// The same, from a list.
  void read(std::int64_t first, std::span<double> values) const;
  /// From a list of integers that are not negative.
  void read(std::int64_t first, std::span<std::uint64_t> values) const;

 private:
  std::string path_;
  h5::Handle object_;
  h5::Shape shape_;
  double unit_ = 1;
};

/// One iteration of a file.
class OpenPmdFile {
 public:
  /// The iteration may be left out if the file has only one.
  explicit OpenPmdFile(const std::filesystem::path& path,
                       std::optional<std::int64_t> iteration = {});

  hid_t root() const { return file_; }
  std::int64_t step() const { return step_; }
  double time() const;

  std::vector<std::string> species() const;
  /// The absolute path of a species' group.
  std::string species_path(const std::string& species) const;
  /// That of the meshes, if the file has any.
  std::optional<std::string> meshes_path() const;

  /// The components in the group of a species or the meshes, as "id" or "position/x".
  std::vector<std::string> components(const std::string& group) const;
  Component component(const std::string& group, const std::string& path) const;

 private:
  std::optional<std::string> group_path(const std::string& attribute) const;

  h5::Handle file_;
  std::int64_t step_ = 0;
  std::string base_;
};

/// The record that a component belongs to.
inline std::string record_of(const std::string& component) {
  return component.substr(0, component.find('/'));
}

}  // namespace godwit
