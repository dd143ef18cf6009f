#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "godwit/comm/large_vector.hpp"
#include "godwit/domain/domain.hpp"
#include "godwit/grid/field.hpp"
#include "godwit/io/openpmd_reader.hpp"

namespace godwit {

struct MeshFileChoice {
  std::filesystem::path path;
  std::optional<std::int64_t> iteration;  // may be left out if there is only one
  /// The record's name, its number of components, and where in a cell each is wanted.
  Mesh mesh;
  /// Whether values that the file has elsewhere in the cell are interpolated there, or refused.
  bool interpolate = false;
};

/// One mesh record of an openPMD file, in SI units, on the cells of a domain.
///
/// The file's grid must be the domain's: along each axis, a value for each cell, or for each node
/// with both ends. It may leave out an axis of one cell, and a vector's component along that axis,
/// which is then 0.
class MeshFile {
 public:
  /// Collective. Reads the whole record once, and throws `InputError` for the first fault in it.
  MeshFile(const Communicator& comm, const MeshFileChoice& choice, const Domain& domain);

  const std::filesystem::path& path() const { return path_; }
  /// The largest magnitude of a component.
  double largest(int component) const { return components_[component].largest; }
  /// A hash of the values, by which a restart knows the file again wherever it lies.
  std::uint64_t fingerprint() const { return fingerprint_; }

  /// Collective. A component in a box of the domain's cells, with x running fastest. The values do
  /// not depend on the box.
  LargeVector<double> read(int component, const Box& box) const;
  /// Collective. Sets a block's own cells in a field to the values times `factor`.
  void load(const FieldView<double>& field, const Box& block, double factor = 1) const;

 private:
  /// How a component's values lie along an axis of the domain. The value that is wanted in cell i
  /// lies between those with the indices i + shift and i + shift + 1.
  struct Sampling {
    int count = 1;
    int shift = 0;
    double fraction = 0;  // of the way from the one to the other
  };

  struct Part {
    std::optional<Component> stored;  // none for a constant
    double constant = 0;
    std::array<Sampling, 3> along;
    double largest = 0;
  };

  void open(const Communicator& comm, const MeshFileChoice& choice);
  void scan(const Communicator& comm, int component);
  /// The stored values with the indices in a box. One past an end stands for its periodic image, or
  /// at a wall for the nearest.
  LargeVector<double> gather(const Part& part, const Box& indices) const;

  Communicator comm_;
  std::filesystem::path path_;
  Domain domain_;
  std::optional<OpenPmdFile> file_;
  std::vector<int> axes_;  // the domain's axis for each of a dataset's, from the slowest
  std::vector<Part> components_;
  std::uint64_t fingerprint_ = 0;
};

}  // namespace godwit
