#include "godwit/io/openpmd_layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>
#include <numeric>

namespace godwit {
namespace {

bool chosen(const std::optional<std::vector<std::string>>& names, const std::string& name) {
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

/// Rounded up, so that the offset plus the extent is past every particle.
double extent_of(const BlockBounds& home, int d) {
  const double extent = home.upper[d] - home.lower[d];
  return home.lower[d] + extent < home.upper[d] ? std::nextafter(extent, 2 * extent) : extent;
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

  std::vector<BlockBounds> homes;
  frame.blocks.for_each_overlap(
      frame.domain.box(), [&](int, const Box& block) { homes.emplace_back(frame.domain, block); });
  for (const bool extent : {false, true}) {
    create_record(patches, extent ? "extent" : "offset", 3, dimension::length,
                  [&](hid_t parent, const std::string& name, int d) {
                    std::vector<double> values;
                    values.reserve(homes.size());
                    for (const BlockBounds& home : homes) {
                      values.push_back(extent ? extent_of(home, d) : home.lower[d]);
                    }
                    return create_list(parent, name, values);
                  });
  }
}

void lay_out_species(hid_t group, const Species& species, const Selection& selection,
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
    if (!selection.has_attribute(attribute.name)) continue;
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

}  // namespace

bool Selection::has_attribute(const std::string& name) const { return chosen(attributes, name); }
bool Selection::has_mesh(const std::string& name) const { return chosen(meshes, name); }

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

std::int64_t Frame::data_bytes() const {
  std::int64_t values = 0;
  for (std::size_t s = 0; s < species.size(); ++s) {
    int columns = first_attribute_column + (selection.for_xdmf ? 1 : 0);
    for (const Attribute& attribute : species[s].attributes) {
      if (selection.has_attribute(attribute.name)) columns += attribute.components;
    }
    values += columns * static_cast<std::int64_t>(std::reduce(counts[s].begin(), counts[s].end()));
  }
  for (const Mesh& mesh : meshes) {
    if (selection.has_mesh(mesh.name)) values += mesh.components * domain.box().volume();
  }
  return values * std::int64_t{sizeof(double)};
}

std::int64_t Frame::structure_bytes() const {
  constexpr std::int64_t group_bytes = 1 << 16;  // for the root, and for each species and mesh
  constexpr std::int64_t patch_bytes = 64;
  constexpr std::int64_t component_bytes = 1 << 10;
  std::int64_t components = 0;
  for (const Species& each : species) components += each.columns();
  return annotation_bytes + std::ssize(config) + component_bytes * components +
         group_bytes * (1 + std::ssize(species) + std::ssize(meshes)) +
         patch_bytes * blocks.ranks() * std::ssize(species);
}

void lay_out_frame(hid_t file, const Frame& frame) {
  const Selection& selection = frame.selection;
  const auto& counts = frame.counts;
  const std::string base = frame.base_path();
  lay_out_root(file, frame.version);
  const h5::Handle iteration = h5::create_group(file, base);
  h5::set_number(iteration, "time", static_cast<double>(frame.step) * frame.dt);
  h5::set_number(iteration, "dt", frame.dt);
  h5::set_number(iteration, "timeUnitSI", 1.0);
  if (!frame.species.empty()) h5::set_text(file, "particlesPath", "particles/");
  for (std::size_t s = 0; s < frame.species.size(); ++s) {
    const Species& species = frame.species[s];
    const h5::Handle group = h5::create_group(iteration, "particles/" + species.name);
    const std::uint64_t count = std::reduce(counts[s].begin(), counts[s].end());
    lay_out_species(group, species, selection, count, frame.dt);
    if (selection.for_xdmf && count > 0) {
      const std::string position = base + "particles/" + species.name + "/position/";
      h5::create_dataset(file, vertices_path(species.name), H5T_NATIVE_INT64, {count});
      h5::create_view(file, points_path(species.name),
                      {position + 'x', position + 'y', position + 'z'}, count);
    }
    lay_out_patches(group, frame, counts[s]);
  }
  if (std::any_of(frame.meshes.begin(), frame.meshes.end(),
                  [&](const Mesh& mesh) { return selection.has_mesh(mesh.name); })) {
    h5::set_text(file, "meshesPath", "meshes/");
    const h5::Handle group = h5::create_group(iteration, "meshes");
    for (const Mesh& mesh : frame.meshes) {
      if (selection.has_mesh(mesh.name)) lay_out_mesh(group, mesh, frame.domain);
    }
  }
  h5::set_text(file, "godwitConfig", frame.config);
  if (frame.annotate) frame.annotate(file);
}

}  // namespace godwit
