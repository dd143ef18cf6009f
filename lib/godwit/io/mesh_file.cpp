#include "godwit/io/mesh_file.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "godwit/comm/errors.hpp"
#include "godwit/comm/hash.hpp"
#include "godwit/domain/decomposition.hpp"
#include "godwit/io/memory.hpp"
#include "godwit/io/mesh_reader.hpp"
#include "godwit/io/openpmd_layout.hpp"

namespace godwit {
namespace {

/// A record's grid. Each list has an entry for each axis of its datasets, from the slowest.
class StoredGrid {
 public:
  explicit StoredGrid(hid_t record)
      : fortran_order_(text_or(record, "dataOrder", "C") == "F"),
        labels_(in_order(h5::texts(record, "axisLabels"))) {
    if (const auto order = text_or(record, "dataOrder", "C"); order != "C" && order != "F") {
      throw std::runtime_error(fmt::format("its dataOrder is '{:.20}', and not C or F", order));
    }
    if (const auto kind = text_or(record, "geometry", "cartesian"); kind != "cartesian") {
      throw std::runtime_error(fmt::format("its geometry is '{:.40}', and not cartesian", kind));
    }
    for (const std::string& label : labels_) {
      if ((label != "x" && label != "y" && label != "z") ||
          std::ranges::count(labels_, label) > 1) {
        throw std::runtime_error(fmt::format(
            "its axisLabels must be some of x, y and z, once each, but have '{:.20}'", label));
      }
      axes.push_back(label[0] - 'x');
    }
    spacing = per_axis(record, "gridSpacing");
    offset = per_axis(record, "gridGlobalOffset");
    if (!h5::has_attribute(record, "gridUnitSI")) return;
    // openPMD 1 has one unit, and openPMD 2 one for each axis.
    std::vector<double> units = h5::numbers<double>(record, "gridUnitSI");
    units = units.size() == 1 ? std::vector(axes.size(), units[0]) : per_axis(record, "gridUnitSI");
    for (std::size_t k = 0; k < axes.size(); ++k) {
      spacing[k] *= units[k];
      offset[k] *= units[k];
    }
  }

  std::vector<double> per_axis(hid_t object, const std::string& attribute) const {
    std::vector<double> values = in_order(h5::numbers<double>(object, attribute));
    if (values.size() == labels_.size()) return values;
    throw std::runtime_error(fmt::format("its {} has {} values, but its axisLabels has {}",
                                         attribute, values.size(), labels_.size()));
  }

  bool has(int axis) const { return std::ranges::find(axes, axis) != axes.end(); }

  std::vector<int> axes;
  std::vector<double> spacing;
  std::vector<double> offset;

 private:
  static std::string text_or(hid_t object, const std::string& name, const std::string& fallback) {
    return h5::has_attribute(object, name) ? h5::text(object, name) : fallback;
  }

  /// A Fortran program lists the axes from the fastest.
  template <class T>
  std::vector<T> in_order(std::vector<T> values) const {
    if (fortran_order_) std::ranges::reverse(values);
    return values;
  }

  bool fortran_order_;
  std::vector<std::string> labels_;
};

/// Throws unless the record is a scalar or a vector, as is wanted, and has the domain's axes.
StoredGrid read_stored_grid(hid_t record, int components, const Domain& domain) {
  const bool scalar = h5::is_dataset(record) || h5::has_attribute(record, "value");
  if (scalar != (components == 1)) {
    throw std::runtime_error(scalar ? "it is a scalar, and not a vector" : "it is not a scalar");
  }
  StoredGrid grid(record);
  for (int d = 0; d < 3; ++d) {
    if (grid.has(d) || domain[d].cells == 1) continue;
    throw std::runtime_error(fmt::format("it has no axis {}, along which the domain has {} cells",
                                         "xyz"[d], domain[d].cells));
  }
  return grid;
}

/// Where the first of a dataset's values lies along an axis, in cells from the domain's lower end.
/// Throws unless the values are those of the axis' cells or nodes.
double first_place(const Axis& axis, char name, hsize_t count, double spacing, double start) {
  const auto cells = static_cast<hsize_t>(axis.cells);
  if (count != cells && count != cells + 1) {
    throw std::runtime_error(
        fmt::format("it has {} values along {}, but the domain has {} cells", count, name, cells));
  }
  // Attributes may be in single precision, or written with few digits.
  if (!(std::fabs(spacing - axis.cell_size()) <= 1e-5 * axis.cell_size())) {
    throw std::runtime_error(
        fmt::format("its spacing along {} is {:.7g}, but the domain's cells are {:.7g} long", name,
                    spacing, axis.cell_size()));
  }
  const double place = std::round(axis.coordinate(start) * 256) / 256;
  if (count == cells ? place >= 0 && place < 1 : place == 0) return place;
  throw std::runtime_error(fmt::format(
      "its first value is at {} = {:.7g}, which is not {} at {:.7g}", name, start,
      count == cells ? "in the domain's first cell," : "the domain's first node,", axis.lower));
}

/// Calls `body(cell)` on the host, with x running fastest.
template <class Body>
void visit_on_host(const Box& box, const Body& body) {
  for (int z = box.lower[2]; z < box.upper[2]; ++z) {
    for (int y = box.lower[1]; y < box.upper[1]; ++y) {
      for (int x = box.lower[0]; x < box.upper[0]; ++x) body(Int3{x, y, z});
    }
  }
}

}  // namespace

MeshFile::MeshFile(const Communicator& comm, const MeshFileChoice& choice, const Domain& domain)
    : comm_(comm.duplicate()), path_(choice.path), domain_(domain) {
  naming<InputError>(path_.string(), [&] {
    comm.agree<InputError>([&] { open(comm, choice); });
    for (int c = 0; c < choice.mesh.components; ++c) scan(comm, c);
  });
}

void MeshFile::open(const Communicator& comm, const MeshFileChoice& choice) {
  const OpenPmdFile& file = file_.emplace(comm, choice.path, choice.iteration);
  const Mesh& mesh = choice.mesh;
  const auto group = file.meshes_path();
  const auto names =
      group ? h5::children(h5::open(file.root(), *group)) : std::vector<std::string>{};
  if (!group || std::ranges::find(names, mesh.name) == names.end()) {
    throw std::runtime_error(fmt::format("it has no mesh '{}'; its meshes are [{:.200}]", mesh.name,
                                         fmt::format("{}", fmt::join(names, ", "))));
  }
  const h5::Handle meshes = h5::open(file.root(), *group);
  const h5::Handle record = h5::open(meshes, mesh.name);
  std::optional<StoredGrid> found;
  naming<std::runtime_error>("record " + mesh.name, [&] {
    found.emplace(read_stored_grid(record, mesh.components, domain_));
  });
  const StoredGrid& grid = found.value();
  axes_ = grid.axes;

  for (int c = 0; c < mesh.components; ++c) {
    Part& part = components_.emplace_back();
    const std::string path = component_path(mesh.name, mesh.components, c);
    if (mesh.components == 3 && !grid.has(c) && !h5::exists(meshes, path)) continue;
    const Component stored(meshes, path);
    if (stored.is_constant()) {  // It is the same on any grid.
      stored.read(0, std::span(&part.constant, 1));
      continue;
    }
    part.stored.emplace(stored);
    naming<std::runtime_error>("record " + path, [&] {
      if (stored.shape().size() != axes_.size()) {
        throw std::runtime_error(fmt::format("it has {} dimensions, but {} axisLabels",
                                             stored.shape().size(), axes_.size()));
      }
      const std::vector<double> position = grid.per_axis(h5::open(meshes, path), "position");
      for (std::size_t k = 0; k < axes_.size(); ++k) {
        const int d = axes_[k];
        const hsize_t count = stored.shape()[k];
        if (count == 1 && domain_[d].cells == 1) continue;
        const double place = first_place(domain_[d], "xyz"[d], count, grid.spacing[k],
                                         grid.offset[k] + position[k] * grid.spacing[k]);
        const double wanted = mesh.places.empty() ? 0.5 : mesh.places.at(c)[d];
        if (place != wanted && !choice.interpolate) {
          throw std::runtime_error(fmt::format(
              "its position in a cell along {} is {}, but must be {}", "xyz"[d], place, wanted));
        }
        const double shift = std::floor(wanted - place);
        part.along[d] = {static_cast<int>(count), static_cast<int>(shift), wanted - place - shift};
      }
    });
  }
}

void MeshFile::scan(const Communicator& comm, int component) {
  Part& part = components_[component];
  const auto hash_value = [&](std::int64_t cell, double value) {
    return hash(hash(hash_id(cell), component), std::bit_cast<std::uint64_t>(value));
  };
  if (!part.stored) {
    if (!std::isfinite(part.constant)) {
      throw InputError(fmt::format("a constant component is {}, and not finite", part.constant));
    }
    part.largest = std::fabs(part.constant);
    fingerprint_ += hash_value(-1, part.constant);
    return;
  }
  // Before reading any: a small file can claim any number of compressed values.
  const Box whole = domain_.box();
  require_memory(comm, fmt::format("{} cells", whole.volume()),
                 static_cast<double>(whole.volume()) / comm.size() * sizeof(double));
  const auto ranks = static_cast<int>(std::min<std::int64_t>(comm.size(), whole.volume()));
  const Box share = comm.rank() < ranks ? Decomposition(whole, ranks).block(comm.rank()) : Box{};
  const LargeVector<double> values = read(component, share);
  std::uint64_t sum = 0;
  visit_on_host(share, [&](const Int3& cell) {
    const double value = values[share.index(cell)];
    part.largest = std::max(part.largest, std::fabs(value));
    sum += hash_value(whole.index(cell), value);
  });
  part.largest = comm.max(part.largest);
  MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_UINT64_T, MPI_SUM, comm.get());
  fingerprint_ += sum;
}

LargeVector<double> MeshFile::gather(const Part& part, const Box& indices) const {
  const auto stored_index = [&](int d, int wanted) {
    const Axis& axis = domain_[d];
    return axis.boundary == Boundary::periodic ? (wanted + axis.cells) % axis.cells
                                               : std::clamp(wanted, 0, part.along[d].count - 1);
  };
  std::array<std::int64_t, 3> strides{};
  std::int64_t stride = 1;
  for (auto d = axes_.rbegin(); d != axes_.rend(); stride *= part.along[*d++].count) {
    strides[*d] = stride;
  }
  CellOffsets offsets;
  for (int d = 0; d < 3; ++d) {
    for (int i = indices.lower[d]; i < indices.upper[d]; ++i) {
      offsets[d].push_back(stored_index(d, i) * strides[d]);
    }
  }
  LargeVector<double> values = read_cells(comm_, part.stored.value(), offsets);
  comm_.agree<InputError>([&] {
    const auto bad = std::ranges::find_if(values, [](double v) { return !std::isfinite(v); });
    if (bad == values.end()) return;
    const Int3 cell = indices.cell(bad - values.begin());
    const Int3 index = per_axis([&](int d) { return stored_index(d, cell[d]); });
    throw std::runtime_error(fmt::format("record {}, index (x, y, z) = ({}): {} is not finite",
                                         part.stored->path(), fmt::join(index, ", "), *bad));
  });
  return values;
}

LargeVector<double> MeshFile::read(int component, const Box& box) const {
  const Part& part = components_[component];
  // NOLINTNEXTLINE(modernize-return-braced-init-list): braces would make a list of two values.
  if (!part.stored) return LargeVector<double>(box.volume(), part.constant);
  Box indices = box;
  for (int d = 0; d < 3; ++d) {
    indices.lower[d] += part.along[d].shift;
    indices.upper[d] += part.along[d].shift + (part.along[d].fraction > 0 ? 1 : 0);
  }
  LargeVector<double> values = gather(part, indices);
  for (int d = 0; d < 3; ++d) {
    const double fraction = part.along[d].fraction;
    if (fraction == 0) continue;
    Box between = indices;
    --between.upper[d];
    // In place: a result never lies after the two values that it is made from.
    visit_on_host(between, [&](Int3 index) {
      double& result = values[between.index(index)];
      const double before = values[indices.index(index)];
      ++index[d];
      result = (1 - fraction) * before + fraction * values[indices.index(index)];
    });
    indices = between;
  }
  values.resize(box.volume());
  return values;
}

void MeshFile::load(const FieldView<double>& field, const Box& block, double factor) const {
  for (int c = 0; c < field.components; ++c) {
    naming<InputError>(path_.string(), [&] { set_cells(field, c, block, read(c, block), factor); });
  }
}

}  // namespace godwit
