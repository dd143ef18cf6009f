#include "godwit/run/file_digest.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <stdexcept>

#include "godwit/comm/errors.hpp"
#include "godwit/comm/hash.hpp"
#include "godwit/comm/large_vector.hpp"
#include "godwit/comm/reduction.hpp"
#include "godwit/io/openpmd_layout.hpp"
#include "godwit/io/requests.hpp"
#include "godwit/run/file_contents.hpp"

namespace godwit {
namespace {

void fold_into(std::span<std::uint64_t> hashes, std::span<const double> values) {
  for (std::size_t k = 0; k < hashes.size(); ++k) {
    hashes[k] = hash(hashes[k], std::bit_cast<std::uint64_t>(values[k]));
  }
}

/// In openPMD a position is the sum of two records. An offset of 0 leaves even a -0 as it is.
void add_offsets(const Component& offset, std::int64_t first, std::span<double> positions) {
  if (offset.is_zero()) return;
  LargeVector<double> offsets(positions.size());
  offset.read(first, offsets);
  for (std::size_t k = 0; k < offsets.size(); ++k) {
    if (offsets[k] != 0) positions[k] += offsets[k];
  }
}

/// This rank's part of a species' term in the digest.
std::uint64_t hash_stored_species(const Communicator& comm, const OpenPmdFile& file,
                                  const Species& species, std::uint64_t salt) {
  const std::string group = file.species_path(species.name);
  std::vector<Component> columns;
  for (const std::string& path : column_paths(species)) {
    columns.push_back(file.component(group, path));
  }
  std::array<std::optional<Component>, 3> offsets;
  for (int d = 0; d < 3; ++d) {
    const std::string path = component_path("positionOffset", 3, d);
    if (h5::exists(h5::open(file.root(), group), path)) {
      offsets[d].emplace(file.component(group, path));
    }
  }
  const Partition shares{particle_count(columns), comm.size()};
  if (columns[id_column].is_constant() && shares.count > 1) {
    throw std::runtime_error("record id is a constant, but each particle needs an id of its own");
  }

  LargeVector<std::uint64_t> ids;
  std::uint64_t sum = 0;
  LargeVector<std::uint64_t> hashes;
  LargeVector<double> values;
  for_each_request(shares, comm.rank(), [&](std::int64_t first, std::int64_t count) {
    hashes.assign(count, salt);
    reuse(ids, count);
    reuse(values, count);
    for (int column = 0; column < std::ssize(columns); ++column) {
      if (column == id_column) {
        columns[column].read(first, ids);
        for (std::int64_t k = 0; k < count; ++k) hashes[k] = hash(hashes[k], ids[k]);
        continue;
      }
      columns[column].read(first, values);
      if (column < id_column && offsets[column]) add_offsets(*offsets[column], first, values);
      fold_into(hashes, values);
    }
    for (const std::uint64_t particle : hashes) sum += particle;
  });
  return sum;
}

/// Opens a mesh's components, which must have the shape `grid`. If that is empty, they set it.
std::vector<Component> open_mesh(const OpenPmdFile& file, const Mesh& mesh, h5::Shape& grid) {
  const std::optional<std::string> group = file.meshes_path();
  if (!group) throw std::runtime_error("it is missing");
  std::vector<Component> components;
  for (int c = 0; c < mesh.components; ++c) {
    const h5::Shape& shape =
        components
            .emplace_back(file.component(*group, component_path(mesh.name, mesh.components, c)))
            .shape();
    if (grid.empty() && shape.size() == 3) grid = shape;
    if (shape.size() == 3 && shape == grid) continue;
    throw std::runtime_error(fmt::format(
        "record {} has the shape [{}], not [{}]", components.back().path(), fmt::join(shape, ", "),
        grid.empty() ? "nz, ny, nx" : fmt::format("{}", fmt::join(grid, ", "))));
  }
  const h5::Handle record = h5::open(file.root(), *group + '/' + mesh.name);
  if (h5::has_attribute(record, "axisLabels")) {
    std::vector<std::string> axes = h5::texts(record, "axisLabels");
    if (h5::has_attribute(record, "dataOrder") && h5::text(record, "dataOrder") == "F") {
      std::ranges::reverse(axes);
    }
    if (axes != std::vector<std::string>{"z", "y", "x"}) {
      throw std::runtime_error(fmt::format("its axes are [{:.60}], not [z, y, x]",
                                           fmt::format("{}", fmt::join(axes, ", "))));
    }
  }
  return components;
}

/// This rank's part of a mesh's term in the digest.
std::uint64_t hash_stored_mesh(const Communicator& comm, const std::vector<Component>& components,
                               std::uint64_t salt) {
  const h5::Shape& grid = components.front().shape();
  const Partition shares{static_cast<std::int64_t>(grid[0] * grid[1] * grid[2]), comm.size()};
  std::uint64_t sum = 0;
  LargeVector<std::uint64_t> hashes;
  LargeVector<double> values;
  for_each_request(shares, comm.rank(), [&](std::int64_t first, std::int64_t count) {
    reuse(hashes, count);
    for (std::int64_t k = 0; k < count; ++k) hashes[k] = hash(salt, first + k);
    reuse(values, count);
    for (const Component& component : components) {
      component.read(first, values);
      fold_into(hashes, values);
    }
    for (const std::uint64_t cell : hashes) sum += cell;
  });
  return sum;
}

}  // namespace

std::uint64_t digest_of_file(const Communicator& comm, const std::filesystem::path& path,
                             std::optional<std::int64_t> iteration,
                             const std::vector<ModelEntry>& models) {
  std::uint64_t sum = 0;
  naming<InputError>(path.string(), [&] {
    std::optional<OpenPmdFile> file;
    comm.agree<InputError>([&] { file.emplace(comm, path, iteration); });
    FileContents contents = expected_contents(comm, *file, models);
    comm.agree<InputError>([&] {
      std::uint64_t part = 0;
      for (const Species& species : contents.species) {
        naming<std::runtime_error>("species " + species.name, [&] {
          sum += hash_stored_species(comm, *file, species, hash(0, ++part));
        });
      }
      for (const Mesh& mesh : contents.meshes) {
        naming<std::runtime_error>("mesh " + mesh.name, [&] {
          sum += hash_stored_mesh(comm, open_mesh(*file, mesh, contents.grid), hash(0, ++part));
        });
      }
    });
  });
  return all_reduce(comm, Tally::of_hash(sum)).low;
}

}  // namespace godwit
