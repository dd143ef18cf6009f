#include "godwit/io/openpmd_writer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <numeric>

#include "godwit/comm/partition.hpp"
#include "godwit/io/openpmd_reader.hpp"

namespace godwit {
namespace {

using Choice = std::optional<std::vector<std::string>>;

bool chosen(const Choice& names, const std::string& name) {
  return !names || std::find(names->begin(), names->end(), name) != names->end();
}

/// Creates a record, and calls `create(parent, name, component)` for each component's object.
template <class Create>
h5::Handle create_record(hid_t parent, const std::string& name, int components,
                         const Dimension& dimension, const Create& create, double time_offset = 0) {
  for (int c = 0; c < components; ++c) {
    h5::set_number(create(parent, component_path(name, components, c), c), "unitSI", 1.0);
  }
  h5::Handle record = h5::open(parent, name);
  h5::set_numbers(record, "unitDimension", dimension);
  h5::set_number(record, "timeOffset", time_offset);
  return record;
}

auto datasets(hid_t type, const h5::Shape& shape) {
  return [=](hid_t parent, const std::string& name, int /*component*/) {
    return h5::create_dataset(parent, name, type, shape);
  };
}

template <class T>
h5::Handle create_list(hid_t parent, const std::string& name, const std::vector<T>& values) {
  const h5::Slab all{h5::Shape(1, 0), h5::Shape(1, values.size())};
  h5::Handle dataset = h5::create_dataset(parent, name, h5::type_of<T>(), all.count);
  h5::write(dataset, all, h5::type_of<T>(), values.data());
  return dataset;
}

void lay_out_root(hid_t file, const std::string& version) {
  std::array<char, 32> date{};
  const std::time_t now = std::time(nullptr);
  std::strftime(date.data(), date.size(), "%F %T %z", std::localtime(&now));
  h5::set_text(file, "openPMD", "1.1.0");
  h5::set_number(file, "openPMDextension", std::uint32_t{0});
  h5::set_text(file, "basePath", "/data/%T/");
  h5::set_text(file, "iterationEncoding", "fileBased");
  h5::set_text(file, "iterationFormat", "step_%T.h5");
  h5::set_text(file, "software", "Godwit");
  h5::set_text(file, "softwareVersion", version);
  h5::set_text(file, "date", date.data());
}

/// A patch for each rank says where its particles are in the records, and in space.
void lay_out_patches(hid_t species, const Frame& frame, const std::vector<std::uint64_t>& counts) {
  const h5::Handle patches = h5::create_group(species, "particlePatches");
  std::vector<std::uint64_t> offsets(counts.size());
  std::exclusive_scan(counts.begin(), counts.end(), offsets.begin(), std::uint64_t{0});
  const auto integers = [](const std::vector<std::uint64_t>& values) {
    return [&](hid_t parent, const std::string& name, int) {
      return create_list(parent, name, values);
    };
  };
  create_record(patches, "numParticles", 1, {}, integers(counts));
  create_record(patches, "numParticlesOffset", 1, {}, integers(offsets));

  std::vector<Territory> homes;
  frame.blocks->for_each_overlap(frame.domain->box(), [&](int, const Box& block) {
    homes.emplace_back(*frame.domain, block);
  });
  for (const bool extent : {false, true}) {
    create_record(patches, extent ? "extent" : "offset", 3, dimension::length,
                  [&](hid_t parent, const std::string& name, int d) {
                    std::vector<double> values;
                    values.reserve(homes.size());
                    for (const Territory& home : homes) {
                      values.push_back(extent ? home.upper[d] - home.lower[d] : home.lower[d]);
                    }
                    return create_list(parent, name, values);
                  });
  }
}

void lay_out_species(hid_t group, const Species& species, const Choice& attributes,
                     std::uint64_t count, double dt) {
  const auto reals = datasets(H5T_NATIVE_DOUBLE, {count});
  create_record(group, "id", 1, {}, datasets(H5T_NATIVE_UINT64, {count}));
  create_record(group, "position", 3, dimension::length, reals);
  create_record(group, "positionOffset", 3, dimension::length,
                [&](hid_t parent, const std::string& name, int) {
                  h5::Handle constant = h5::create_group(parent, name);
                  h5::set_number(constant, "value", 0.0);
                  h5::set_numbers(constant, "shape", std::array{count});
                  return constant;
                });
  for (const Attribute& attribute : species.attributes) {
    if (!chosen(attributes, attribute.name)) continue;
    create_record(group, attribute.name, attribute.components, attribute.dimension, reals,
                  attribute.steps_ahead * dt);
  }
}

void lay_out_mesh(hid_t group, const Mesh& mesh, const Domain& domain) {
  const h5::Handle record = create_record(
      group, mesh.name, mesh.components, mesh.dimension,
      [&](hid_t parent, const std::string& name, int component) {
        const Real3 place = mesh.places.empty() ? Real3{0.5, 0.5, 0.5} : mesh.places.at(component);
        h5::Handle dataset =
            h5::create_dataset(parent, name, H5T_NATIVE_DOUBLE, slab_of(domain.box()).count);
        h5::set_numbers(dataset, "position", Real3{place[2], place[1], place[0]});
        return dataset;
      });
  h5::set_text(record, "geometry", "cartesian");
  h5::set_text(record, "dataOrder", "C");
  h5::set_letters(record, "axisLabels", "zyx");
  h5::set_numbers(record, "gridSpacing",
                  Real3{domain[2].cell_size(), domain[1].cell_size(), domain[0].cell_size()});
  h5::set_numbers(record, "gridGlobalOffset",
                  Real3{domain[2].lower, domain[1].lower, domain[0].lower});
  h5::set_number(record, "gridUnitSI", 1.0);
}

/// The particles of one species that this rank writes.
struct Sample {
  Sample(const Communicator& comm, const Particles& from, std::uint64_t stride)
      : particles(&from), size(from.size()), counts(comm.size()) {
    if (stride > 1) choose(stride);
    const auto mine = static_cast<std::uint64_t>(size);
    MPI_Allgather(&mine, 1, MPI_UINT64_T, counts.data(), 1, MPI_UINT64_T, comm.get());
    offset = std::reduce(counts.begin(), counts.begin() + comm.rank());
  }

  void choose(std::uint64_t stride) {
    const Columns columns = particles->columns();
    indices = Buffer<std::int64_t>("sampled particles", size);
    const auto list = indices.span();
    const std::int64_t all = std::exchange(size, 0);
    Kokkos::parallel_scan(
        "output:sample", Range(0, all),
        KOKKOS_LAMBDA(std::int64_t i, std::int64_t& before, bool last_pass) {
          if (columns.id(i) % stride != 0) return;
          if (last_pass) list[before] = i;
          ++before;
        },
        size);
  }

  std::span<const double> gather(int column, std::int64_t first, std::int64_t count,
                                 Staged<double>& buffer) const {
    const Columns columns = particles->columns();
    const auto list = indices.span();
    return download(
        buffer, count, KOKKOS_LAMBDA(std::int64_t k) {
          return columns(column, list.empty() ? first + k : list[first + k]);
        });
  }

  const Particles* particles;
  Buffer<std::int64_t> indices{"sampled particles"};  // none if all are written
  std::int64_t size;
  std::vector<std::uint64_t> counts;  // of each rank
  std::uint64_t offset = 0;
};

std::span<const double> count_up(std::uint64_t first, std::int64_t count, Staged<double>& buffer) {
  return download(
      buffer, count,
      KOKKOS_LAMBDA(std::int64_t k) { return portable::bit_cast<double>(first + k); });
}

void add_pieces(std::vector<Piece>& pieces, const std::string& base, const Sample& sample,
                const Selection& selection, Staged<double>& buffer) {
  const auto add = [&](const std::string& dataset, const auto& values) {
    for (std::int64_t first = 0; first < sample.size; first += values_per_piece) {
      const std::int64_t count = std::min(values_per_piece, sample.size - first);
      pieces.push_back({dataset,
                        {{sample.offset + first}, {static_cast<hsize_t>(count)}},
                        /*collective=*/false,
                        [=] { return values(first, count); }});
    }
  };
  const Species& species = sample.particles->species();
  const auto paths = column_paths(species);
  for (int column = 0; column < std::ssize(paths); ++column) {
    if (column >= first_attribute_column && !chosen(selection.attributes, record_of(paths[column])))
      continue;
    add(fmt::format("{}particles/{}/{}", base, species.name, paths[column]),
        [&, column](std::int64_t first, std::int64_t count) {
          return sample.gather(column, first, count, buffer);
        });
  }
  if (selection.for_xdmf) {
    add(vertices_path(species.name), [&](std::int64_t first, std::int64_t count) {
      return count_up(sample.offset + first, count, buffer);
    });
  }
}

std::span<const double> gather_cells(const FieldView<double>& field, int component, const Box& box,
                                     Staged<double>& buffer) {
  buffer.reserve(box.volume() + 1);  // HDF5 wants an address even for no values.
  const auto values = buffer.device();
  for_each_cell(
      "output:cells", box,
      KOKKOS_LAMBDA(const Int3& cell) { values[box.index(cell)] = field(cell, component); });
  buffer.to_wire(box.volume());
  return buffer.wire().first(box.volume());
}

}  // namespace

std::string component_path(const std::string& record, int components, int component) {
  if (components == 1) return record;
  if (components <= 3) return fmt::format("{}/{}", record, "xyz"[component]);
  return fmt::format("{}/c{}", record, component);
}

std::vector<std::string> column_paths(const Species& species) {
  std::vector<std::string> paths{"position/x", "position/y", "position/z", "id"};
  for (const Attribute& attribute : species.attributes) {
    for (int c = 0; c < attribute.components; ++c) {
      paths.push_back(component_path(attribute.name, attribute.components, c));
    }
  }
  return paths;
}

h5::Slab slab_of(const Box& box) {
  h5::Slab slab;
  for (const int d : {2, 1, 0}) {
    slab.start.push_back(box.lower[d]);
    slab.count.push_back(box.extent(d));
  }
  return slab;
}

Box layers(const Box& block, std::int64_t part, std::int64_t parts) {
  const int axis = block.extent(2) >= std::min<std::int64_t>(parts, block.extent(1)) ? 2 : 1;
  const Partition cut{block.extent(axis), static_cast<int>(parts)};
  Box box = block;
  box.lower[axis] = block.lower[axis] + static_cast<int>(cut.begin(part));
  box.upper[axis] = block.lower[axis] + static_cast<int>(cut.begin(part + 1));
  return box;
}

WriteTimes write_openpmd(const Communicator& comm, const fs::path& path, const Frame& frame,
                         const Selection& selection, const std::function<void(hid_t)>& annotate) {
  const std::string base = fmt::format("/data/{}/", frame.step);
  Staged<double> buffer("output buffer", host_transport);
  std::vector<Piece> pieces;

  std::vector<Sample> samples;
  samples.reserve(frame.species.size());
  for (const Particles& particles : frame.species) {
    add_pieces(pieces, base, samples.emplace_back(comm, particles, selection.id_stride), selection,
               buffer);
  }

  // A block's rows are scattered over a dataset, so ranks write them together.
  const Box block = frame.blocks->block(comm.rank());
  std::int64_t parts = 1 + block.volume() / (4 * values_per_piece);
  MPI_Allreduce(MPI_IN_PLACE, &parts, 1, MPI_INT64_T, MPI_MAX, comm.get());
  std::vector<Mesh> meshes;
  for (std::size_t m = 0; m < frame.meshes.size(); ++m) {
    if (!chosen(selection.meshes, frame.meshes[m].name)) continue;
    const Mesh& mesh = meshes.emplace_back(frame.meshes[m]);
    const FieldView<double> field = frame.fields[m].view();
    for (int c = 0; c < mesh.components; ++c) {
      for (std::int64_t part = 0; part < parts; ++part) {
        const Box box = layers(block, part, parts);
        pieces.push_back({base + "meshes/" + component_path(mesh.name, mesh.components, c),
                          slab_of(box), /*collective=*/true,
                          [=, &buffer] { return gather_cells(field, c, box, buffer); }});
      }
    }
  }

  const auto lay_out = [&](hid_t file) {
    lay_out_root(file, frame.version);
    const h5::Handle iteration = h5::create_group(file, base);
    h5::set_number(iteration, "time", static_cast<double>(frame.step) * frame.dt);
    h5::set_number(iteration, "dt", frame.dt);
    h5::set_number(iteration, "timeUnitSI", 1.0);
    if (!samples.empty()) h5::set_text(file, "particlesPath", "particles/");
    for (const Sample& sample : samples) {
      const Species& species = sample.particles->species();
      const h5::Handle group = h5::create_group(iteration, "particles/" + species.name);
      const std::uint64_t count = std::reduce(sample.counts.begin(), sample.counts.end());
      lay_out_species(group, species, selection.attributes, count, frame.dt);
      if (selection.for_xdmf && count > 0) {
        const std::string position = base + "particles/" + species.name + "/position/";
        h5::create_dataset(file, vertices_path(species.name), H5T_NATIVE_INT64, {count});
        h5::create_view(file, points_path(species.name),
                        {position + 'x', position + 'y', position + 'z'}, count);
      }
      lay_out_patches(group, frame, sample.counts);
    }
    if (!meshes.empty()) {
      h5::set_text(file, "meshesPath", "meshes/");
      const h5::Handle group = h5::create_group(iteration, "meshes");
      for (const Mesh& mesh : meshes) lay_out_mesh(group, mesh, *frame.domain);
    }
    h5::set_text(file, "godwitConfig", frame.config);
    annotate(file);
  };
  constexpr std::int64_t base_bytes = 1 << 16;  // for the root, and for each species and mesh
  constexpr std::int64_t patch_bytes = 64;
  const std::int64_t structure_bytes = std::ssize(frame.config) +
                                       base_bytes * (1 + std::ssize(samples) + std::ssize(meshes)) +
                                       patch_bytes * comm.size() * std::ssize(samples);
  return write_shared_file(comm, path, lay_out, structure_bytes, pieces);
}

}  // namespace godwit
