#include "godwit/run/file_contents.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <stdexcept>

#include "godwit/comm/errors.hpp"
#include "godwit/config/parse.hpp"
#include "godwit/config/text.hpp"
#include "godwit/io/openpmd_layout.hpp"
#include "godwit/run/problem.hpp"
#include "godwit/run/same_problem.hpp"

namespace godwit {
namespace {

constexpr const char* config_attribute = "godwitConfig";

/// The stored config, without what ties it to the job and the machine that wrote it.
std::string portable_config(const OpenPmdFile& file) {
  Node config = parse_config(h5::text(file.root(), config_attribute), config_attribute);
  const Node* output = config.find("output");
  if (output != nullptr && parse_integer(text_at(*output, "id_stride")).value_or(1) > 1 &&
      !h5::has_attribute(file.root(), "godwitFormat")) {
    throw std::runtime_error(
        "it holds only a sample of the particles, since it was written with output.id_stride");
  }
  config = physics(std::move(config));
  if (const Node* source = config.find("particles");
      source != nullptr && source->find("file") != nullptr) {
    config.erase("particles");
    config.add("particles", Node::map()).add("count", Node::integer(0));
  }
  if (Node* plasma = config.find("plasma"); plasma != nullptr && plasma->find("file") != nullptr) {
    for (const char* key : {"file", "iteration", "file_fields", "file_density"}) plasma->erase(key);
    if (Node* species = plasma->find("species")) {
      for (Node& each : species->children) {
        for (const char* key : {"from_file", "file_species"}) each.erase(key);
      }
    }
  }
  return to_yaml(config);
}

/// Picks the built-in model that has most of the file's records, so that a record which is missing
/// is reported as such.
FileContents recognise_model(const OpenPmdFile& file) {
  std::vector<std::string> names = file.species();
  std::ranges::sort(names);
  std::multiset<std::string> attributes;  // each record once for each of its components
  for (const std::string& name : names) {
    for (const std::string& path : file.components(file.species_path(name))) {
      attributes.insert(record_of(path));
    }
  }
  std::set<std::string> meshes;
  if (const auto group = file.meshes_path()) {
    for (const std::string& path : file.components(*group)) meshes.insert(record_of(path));
  }

  FileContents drift{{{"particles", {{"velocity", 3}, {"weight"}}}}, {}};
  if (const auto words = static_cast<int>(attributes.count("payload"))) {
    drift.species[0].attributes.push_back({"payload", words});
  }
  const FileContents flow{{{"particles", {{"velocity", 3}, {"temperature"}}}},
                          {{"velocity", 3}, {"temperature"}}};
  const FileContents prk{{{"particles", {{"velocity", 2}, {"charge"}}}}, {{"charge"}}};
  FileContents md{{{"atoms", {{"velocity", 3}}}}, {}};
  if (names == std::vector<std::string>{"atoms"} && meshes.empty()) return md;
  FileContents plasma{{}, {{"E", 3}, {"B", 3}}};
  for (const std::string& name : names) plasma.species.push_back({name, {{"proper_velocity", 3}}});

  const auto records_found = [&](const FileContents& model) {
    auto found = std::ranges::count_if(
        model.meshes, [&](const Mesh& mesh) { return meshes.contains(mesh.name); });
    if (model.species.empty()) return found;
    return found + std::ranges::count_if(model.species[0].attributes, [&](const Attribute& each) {
             return attributes.contains(each.name);
           });
  };
  FileContents best = std::ranges::max({drift, flow, prk, plasma}, {}, records_found);
  if (records_found(best) == 0) {
    throw std::runtime_error(
        "it has no attribute godwitConfig, and its records are not those of a built-in model");
  }
  return best;
}

}  // namespace

FileContents expected_contents(const Communicator& comm, const OpenPmdFile& file,
                               const std::vector<ModelEntry>& models) {
  FileContents contents;
  std::optional<std::string> config;
  comm.agree<InputError>([&] {
    if (h5::has_attribute(file.root(), config_attribute)) {
      config = portable_config(file);
    } else {
      contents = recognise_model(file);
    }
  });
  if (config) {
    const Problem problem = read_problem(comm, {config_attribute, *config, {}}, 1, models);
    const Schema schema = problem.model->schema();
    contents = {schema.species, schema.meshes, slab_of(problem.domain.box()).count};
  }
  comm.agree<InputError>([&] {
    for (const std::string& name : file.species()) {
      if (std::ranges::find(contents.species, name, &Species::name) != contents.species.end()) {
        continue;
      }
      throw std::runtime_error(fmt::format("its model has no species {}", excerpt(name)));
    }
  });
  return contents;
}

}  // namespace godwit
