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
                         const Dimension& dimension, const Create& create, double time_offset = 0,
                         double unit = 1) {
  for (int c = 0; c < components; ++c) {
    h5::set_number(create(parent, component_path(name, components, c), c), "unitSI", unit);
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

auto constants(double value, std::uint64_t count) {
  return [=](hid_t parent, const std::string& name, int /*component*/) {
    h5::Handle constant = h5::create_group(parent, name);
    h5::set_number(constant, "value", value);
    h5::set_numbers(constant, "shape", std::array{count});
    return constant;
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
  std::tm local{};
  std::strftime(date.data(), date.size(), "%F %T %z", localtime_r(&now, &local));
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
  create_record(group, "positionOffset", 3, dimension::length, constants(0, count));
  for (const Attribute& attribute : species.attributes) {
    if (!selection.has_attribute(attribute.name)) continue;
    create_record(group, attribute.name, attribute.components, attribute.dimension, reals,
                  attribute.steps_ahead * dt);
  }
}

void lay_out_derived(hid_t group, const Species& species, const DerivedRecord& derived,
                     std::uint64_t count, double dt) {
  const auto source = std::ranges::find(species.attributes, derived.attribute, &Attribute::name);
  const h5::Handle record =
      source == species.attributes.end()
          ? create_record(group, derived.name, 1, derived.dimension,
                          constants(derived.factor, count), 0, derived.unit)
          : create_record(group, derived.name, source->components, derived.dimension,
                          datasets(H5T_NATIVE_DOUBLE, {count}), source->steps_ahead * dt,
                          derived.unit);
  // The weighting is that of a macroparticle, and all else is that of one real particle.
  h5::set_number(record, "macroWeighted", std::uint32_t{derived.name == "weighting" ? 1U : 0U});
  h5::set_number(record, "weightingPower", 1.0);
  h5::set_number(record, derived_mark, std::uint32_t{1});
}

/// The axes that have several cells, from z to x.
std::vector<int> long_axes(const Domain& domain) {
  std::vector<int> axes{2, 1, 0};
  std::erase_if(axes, [&](int d) { return domain[d].cells == 1; });
  return axes;
}

h5::Handle lay_out_mesh(hid_t group, const Mesh& mesh, const Domain& domain,
                        const std::vector<int>& axes, double time_offset = 0) {
  const auto list = [&](const auto& value) {
    std::vector<decltype(value(0))> values(axes.size());
    std::ranges::transform(axes, values.begin(), value);
    return values;
  };
  const h5::Shape shape = list([&](int d) { return static_cast<hsize_t>(domain[d].cells); });
  h5::Handle record = create_record(
      group, mesh.name, mesh.components, mesh.dimension,
      [&](hid_t parent, const std::string& name, int component) {
        const Real3 place = mesh.places.empty() ? Real3{0.5, 0.5, 0.5} : mesh.places.at(component);
        h5::Handle dataset = h5::create_dataset(parent, name, H5T_NATIVE_DOUBLE, shape);
        h5::set_numbers(dataset, "position", list([&](int d) { return place[d]; }));
        return dataset;
      },
      time_offset);
  const std::vector<char> labels = list([](int d) { return "xyz"[d]; });
  h5::set_text(record, "geometry", "cartesian");
  h5::set_text(record, "dataOrder", "C");
  h5::set_letters(record, "axisLabels", {labels.begin(), labels.end()});
  h5::set_numbers(record, "gridSpacing", list([&](int d) { return domain[d].cell_size(); }));
  h5::set_numbers(record, "gridGlobalOffset", list([&](int d) { return domain[d].lower; }));
  h5::set_number(record, "gridUnitSI", 1.0);
  return record;
}

void lay_out_meshes(hid_t file, const Frame& frame) {
  if (frame.meshes.empty() && frame.derived.meshes.empty()) return;
  const std::vector<std::string> paths = frame.meshes_paths();
  const auto relative = [&](const std::string& path) {
    return path.substr(frame.base_path().size());
  };
  h5::set_text(file, "meshesPath", relative(paths.back()));
  if (paths.size() > 1) h5::set_text(file, "godwitMeshesPath", relative(paths.front()));
  for (const std::string& path : paths) {
    const auto axes = path == paths.front() ? std::vector{2, 1, 0} : long_axes(frame.domain);
    const h5::Handle group = h5::create_group(file, path);
    for (const Mesh& mesh : frame.meshes) lay_out_mesh(group, mesh, frame.domain, axes);
    for (const DerivedMesh& mesh : frame.derived.meshes) {
      h5::set_number(lay_out_mesh(group, mesh, frame.domain, axes, mesh.steps_ahead * frame.dt),
                     derived_mark, std::uint32_t{1});
    }
  }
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

std::vector<std::string> Frame::meshes_paths() const {
  std::vector<std::string> paths{base_path() + "meshes/"};
  // openPMD-viewer draws a mesh only if it has one or two axes.
  const std::size_t axes = long_axes(domain).size();
  if (selection.for_viewers && (axes == 1 || axes == 2)) paths.push_back(base_path() + "fields/");
  return paths;
}

std::int64_t Frame::structure_bytes() const {
  constexpr std::int64_t group_bytes = 1 << 16;  // for the root, and for each species and mesh
  constexpr std::int64_t patch_bytes = 64;
  constexpr std::int64_t component_bytes = 1 << 10;
  std::int64_t components = 0;
  for (const Species& each : species) components += each.columns();
  return std::ssize(config) + component_bytes * components +
         group_bytes * (1 + std::ssize(species) + std::ssize(meshes) + std::ssize(derived.meshes)) +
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
    for (const DerivedRecord& record : frame.derived.records[s]) {
      lay_out_derived(group, species, record, count, frame.dt);
    }
    if (selection.for_viewers && count > 0) {
      const std::string position = frame.species_path(species) + "position/";
      h5::create_dataset(file, vertices_path(species.name), H5T_NATIVE_INT64, {count});
      h5::create_view(file, points_path(species.name),
                      {position + 'x', position + 'y', position + 'z'}, count);
    }
    lay_out_patches(group, frame, counts[s]);
  }
  lay_out_meshes(file, frame);
  h5::set_text(file, "godwitConfig", frame.config);
}

}  // namespace godwit
