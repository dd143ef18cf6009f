#include "godwit/run/output_settings.hpp"

#include <algorithm>
#include <limits>

namespace godwit {
namespace {

Selection read_selection(const Section& output, const Model& model) {
  const Schema schema = model.schema();
  const Derived derived = model.derived();
  Names attributes{"position", "id"};
  for (const Species& species : schema.species) {
    for (const Attribute& attribute : species.attributes) attributes.push_back(attribute.name);
  }
  for (const std::vector<DerivedRecord>& records : derived.records) {
    for (const DerivedRecord& record : records) attributes.push_back(record.name);
  }
  Names meshes;
  for (const Mesh& mesh : schema.meshes) meshes.push_back(mesh.name);
  for (const Mesh& mesh : derived.meshes) meshes.push_back(mesh.name);

  Selection selection;
  selection.for_viewers = true;
  if (output.has("particle_records"))
    selection.attributes = output.subset("particle_records", attributes);
  if (output.has("mesh_records")) selection.meshes = output.subset("mesh_records", meshes);
  selection.id_stride =
      output.integer("id_stride", {1, std::numeric_limits<std::int64_t>::max()}, 1);
  return selection;
}

}  // namespace

OutputSettings read_output(const Section& config, const std::string& file_name,
                           const Model& model) {
  const Section output = config.section(
      "output", {"dir", "diagnostics_every", "snapshot_every", "particle_records", "mesh_records",
                 "id_stride", "track", "track_every", "timeline_steps", "traffic", "background"});
  OutputSettings settings;
  settings.dir = output.path("dir", ("out" / std::filesystem::path(file_name).stem()).string());
  settings.diagnostics_every = output.integer("diagnostics_every", {0, max_steps}, 10);
  settings.snapshot_every = output.integer("snapshot_every", {0, max_steps}, 0);
  settings.selection = read_selection(output, model);
  settings.background =
      static_cast<BackgroundOutput>(output.choice("background", {"auto", "on", "off"}, 0));
  if (output.has("track")) settings.track = output.ids("track");
  std::sort(settings.track.begin(), settings.track.end());
  settings.track.erase(std::unique(settings.track.begin(), settings.track.end()),
                       settings.track.end());
  settings.track_every = output.integer("track_every", {1, max_steps}, 1);

  settings.timeline_steps = output.integer("timeline_steps", {0, 100'000}, 0);
  settings.traffic = output.flag("traffic", false);

  const Section checkpoint = config.section("checkpoint", {"every", "keep"});
  settings.checkpoint_every = checkpoint.integer("every", {0, max_steps}, 0);
  settings.keep_given = checkpoint.has("keep");
  settings.keep = checkpoint.integer("keep", {1, max_steps}, default_keep);
  return settings;
}

}  // namespace godwit
