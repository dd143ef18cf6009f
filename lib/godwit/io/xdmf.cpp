#include "godwit/io/xdmf.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "godwit/io/openpmd_layout.hpp"
#include "godwit/io/openpmd_reader.hpp"

namespace godwit {
namespace {

constexpr std::string_view header = R"(<?xml version="1.0"?>
<Xdmf Version="3.0">
<Domain>
<Grid Name="series" GridType="Collection" CollectionType="Temporal">
)";
constexpr std::string_view footer = "</Grid>\n</Domain>\n</Xdmf>\n";

/// The XML for the components in one group of a snapshot. Their names are the model's own.
struct Group {
  std::string data(const std::string& component) const {
    return item(path + '/' + component, component == "id" ? "Int" : "Float");
  }

  std::string item(const std::string& dataset, std::string_view type) const {
    return fmt::format(
        R"(<DataItem Format="HDF" NumberType="{}" Precision="8" Dimensions="{}">{}:{}</DataItem>)",
        type, fmt::join(h5::shape(h5::open(file->root(), dataset)), " "), file_name, dataset);
  }

  std::string attribute(const std::string& component, std::string_view centre) const {
    std::string name = component;
    std::replace(name.begin(), name.end(), '/', '_');
    return fmt::format(
        "  <Attribute Name=\"{}\" AttributeType=\"Scalar\" Center=\"{}\">{}</Attribute>\n", name,
        centre, data(component));
  }

  std::string particles(const std::string& species) const {
    const std::int64_t count = file->component(path, "id").length();
    if (count == 0) return {};
    std::string xml = fmt::format(
        "  <Topology TopologyType=\"Polyvertex\" NumberOfElements=\"{}\" NodesPerElement=\"1\">\n"
        "    {}\n  </Topology>\n"
        "  <Geometry GeometryType=\"XYZ\">\n    {}\n  </Geometry>\n",
        count, item(vertices_path(species), "Int"), item(points_path(species), "Float"));
    for (const std::string& component : file->components(path)) {
      if (component.starts_with("position") || file->component(path, component).is_constant()) {
        continue;
      }
      xml += attribute(component, "Node");
    }
    return xml;
  }

  /// Like openPMD's here, XDMF's lists run z, y, x.
  std::string meshes() const {
    const auto components = file->components(path);
    const h5::Shape cells = file->component(path, components.at(0)).shape();
    const h5::Handle record = h5::open(file->root(), path + '/' + record_of(components[0]));
    const auto triple = [&](const std::string& name) {
      return fmt::format(
          R"(<DataItem Format="XML" NumberType="Float" Precision="8" Dimensions="3">{}</DataItem>)",
          fmt::join(h5::numbers<double>(record, name), " "));
    };
    std::string xml = fmt::format(
        "  <Topology TopologyType=\"3DCoRectMesh\" Dimensions=\"{} {} {}\"/>\n"
        "  <Geometry GeometryType=\"ORIGIN_DXDYDZ\">\n    {}\n    {}\n  </Geometry>\n",
        cells.at(0) + 1, cells.at(1) + 1, cells.at(2) + 1, triple("gridGlobalOffset"),
        triple("gridSpacing"));
    for (const std::string& component : components) xml += attribute(component, "Cell");
    return xml;
  }

  const OpenPmdFile* file;
  std::string file_name;
  std::string path;
};

/// The grid for each series that has anything in a snapshot.
std::map<std::string, std::string> grids(const fs::path& snapshot) {
  const OpenPmdFile file(snapshot);
  std::map<std::string, std::string> result;
  const auto add = [&](const std::string& series, const std::string& contents) {
    if (contents.empty()) return;
    result[series] =
        fmt::format("<Grid Name=\"{}\" GridType=\"Uniform\">\n  <Time Value=\"{}\"/>\n{}</Grid>\n",
                    series, file.time(), contents);
  };
  for (const std::string& species : file.species()) {
    add(species, Group{&file, snapshot.filename(), file.species_path(species)}.particles(species));
  }
  if (const auto meshes = file.meshes_path()) {
    add("meshes", Group{&file, snapshot.filename(), *meshes}.meshes());
  }
  return result;
}

}  // namespace

XdmfIndex::XdmfIndex(fs::path folder) : folder_(std::move(folder)) {
  for (const auto& [step, snapshot] : step_files(folder_)) {
    std::map<std::string, std::string> found;
    try {
      found = grids(snapshot);
    } catch (const std::exception& error) {
      // An old snapshot that has been damaged is no reason to stop a restart.
      say(fmt::format("{} is left out of the XDMF series: {}\n", snapshot.string(), error.what()));
    }
    for (const auto& [series, grid] : found) append(series, grid);
  }
}

void XdmfIndex::add(const fs::path& snapshot) {
  for (const auto& [series, grid] : grids(snapshot)) append(series, grid);
}

void XdmfIndex::append(const std::string& series, const std::string& grid) {
  const fs::path path = folder_ / (series + ".xmf");
  const bool is_new =
      started_.insert(series).second || !fs::exists(path);  // It may have been archived.
  File file(path, is_new ? "w" : "r+");
  if (is_new) {
    file.write(header);
  } else {
    file.back_up(footer.size());
  }
  file.write(grid);
  file.write(footer);
  file.flush();
}

}  // namespace godwit
