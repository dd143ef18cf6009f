#include "godwit/run/state_file.hpp"

#include <algorithm>
#include <bit>

#include "godwit/comm/hash.hpp"
#include "godwit/io/openpmd_reader.hpp"
#include "godwit/run/build_info.hpp"
#include "godwit/run/stored_parameters.hpp"
#include "godwit/run/verify.hpp"

namespace godwit {

StateFiles::StateFiles(const Problem& problem, const State& state)
    : problem_(&problem),
      state_(&state),
      schema_(problem.model->schema()),
      comm_(state.comm.duplicate()) {}

Frame StateFiles::frame(const Selection& selection) const {
  std::vector<Mesh> meshes = schema_.meshes;
  std::erase_if(meshes, [&](const Mesh& mesh) { return !selection.has_mesh(mesh.name); });
  Derived derived = selection.for_viewers ? problem_->model->derived() : Derived{};
  std::erase_if(derived.meshes, [&](const Mesh& mesh) {
    return !selection.meshes || !selection.has_mesh(mesh.name);
  });
  derived.records.resize(schema_.species.size());
  for (std::vector<DerivedRecord>& records : derived.records) {
    std::erase_if(records, [&](const DerivedRecord& record) {  // A constant takes no room.
      return !record.attribute.empty() && !selection.has_attribute(record.name);
    });
    for (DerivedRecord& record : records) {  // A sample stands for all.
      if (record.name == "weighting") record.factor *= static_cast<double>(selection.id_stride);
    }
  }
  return {.step = state_->step,
          .dt = problem_->model->dt(),
          .domain = state_->domain,
          .blocks = state_->blocks,
          .species = schema_.species,
          .counts = {},
          .meshes = std::move(meshes),
          .derived = std::move(derived),
          .selection = selection,
          .config = comm_.rank() == 0 ? to_yaml(problem_->config) : "",
          .version = build_info().version};
}

ParticleCopy& StateFiles::particles(std::size_t species, std::uint64_t stride) {
  return species_.try_emplace({species, stride}, comm_, state_->species[species], stride)
      .first->second;
}

void StateFiles::add_species(const Frame& frame, std::size_t index, FilePlan& plan,
                             Records& records) {
  const Species& species = frame.species[index];
  ParticleCopy& copy = particles(index, frame.selection.id_stride);
  // `values(first, count, room)` gives a piece, which it may make in `room`.
  const auto add = [&](const std::string& dataset, auto values) {
    plan.datasets.push_back(dataset);
    plan.data_bytes += copy.total() * word_bytes;
    records.emplace_back([&copy, dataset, values](const PieceSink& write) {
      std::vector<double> room;
      copy.for_each_piece([&](std::int64_t first, std::int64_t count) {
        write({dataset, first, values(first, count, room)});
      });
    });
  };
  const auto add_column = [&](const std::string& path, int column, double factor) {
    copy.want(column);
    add(frame.species_path(species) + path,
        [this, &copy, column, factor](std::int64_t first, std::int64_t count,
                                      std::vector<double>& room) -> std::span<const double> {
          const auto values = copy.values(column, first, count, staging_);
          if (factor == 1) return values;
          room.resize(count);
          std::ranges::transform(values, room.begin(), [&](double x) { return factor * x; });
          return room;
        });
  };

  const std::vector<std::string> paths = column_paths(species);
  for (int column = 0; column < std::ssize(paths); ++column) {
    const std::string record = record_of(paths[column]);
    if (column < first_attribute_column || frame.selection.has_attribute(record)) {
      add_column(paths[column], column, 1);
    }
    for (const DerivedRecord& derived : frame.derived.records[index]) {
      if (derived.attribute != record) continue;
      add_column(derived.name + paths[column].substr(record.size()), column, derived.factor);
    }
  }
  if (!frame.selection.for_viewers || copy.total() == 0) return;
  add(vertices_path(species.name),
      [](std::int64_t first, std::int64_t count, std::vector<double>& room) {
        room.resize(count);
        for (double& bits : room) bits = std::bit_cast<double>(first++);
        return std::span<const double>(room);
      });
}

void StateFiles::add_mesh(const Frame& frame, const Mesh& mesh, FilePlan& plan, Records& records) {
  if (!meshes_.contains(mesh.name)) {
    const auto m = static_cast<std::size_t>(
        std::ranges::find(schema_.meshes, mesh.name, &Mesh::name) - schema_.meshes.begin());
    const Field<double>& field =
        m < schema_.meshes.size()
            ? state_->fields[m]
            : derived_fields_.emplace_back(problem_->model->derive(*state_, mesh.name));
    meshes_.try_emplace(mesh.name, comm_, state_->blocks, field.view());
  }
  std::vector<std::vector<std::string>> datasets(mesh.components);
  for (const std::string& group : frame.meshes_paths()) {
    for (int c = 0; c < mesh.components; ++c) {
      plan.datasets.push_back(
          datasets[c].emplace_back(group + component_path(mesh.name, mesh.components, c)));
      plan.data_bytes += frame.domain.box().volume() * word_bytes;
    }
  }
  records.emplace_back([this, &copy = meshes_.at(mesh.name), datasets](const PieceSink& write) {
    copy.for_each_piece(staging_, [&](int c, std::int64_t first, std::span<const double> values) {
      for (const std::string& dataset : datasets[c]) write({dataset, first, values});
    });
  });
}

FilePlan StateFiles::plan(const fs::path& path, const Selection& selection, Annotate annotate) {
  Frame file = frame(selection);
  FilePlan plan{path};
  Records records;
  for (std::size_t s = 0; s < file.species.size(); ++s) {
    file.counts.push_back(particles(s, selection.id_stride).counts());
    add_species(file, s, plan, records);
  }
  for (const Mesh& mesh : file.meshes) add_mesh(file, mesh, plan, records);
  for (const Mesh& mesh : file.derived.meshes) add_mesh(file, mesh, plan, records);

  plan.structure_bytes = file.structure_bytes();
  if (annotate) plan.digest_term = [this] { return digest_term(); };
  plan.lay_out = [this, file = std::move(file), annotate = std::move(annotate)](
                     hid_t root, std::uint64_t digest) {
    lay_out_frame(root, file);
    if (annotate) annotate(root, digest);
    with_parameters(problem_->config, {})(root);
  };
  plan.pieces = [records = std::move(records)](const PieceSink& write) {
    for (const auto& record : records) record(write);
  };
  return plan;
}

std::int64_t StateFiles::copy_words() const {
  std::int64_t words = 0;
  for (const auto& [key, copy] : species_) words += copy.copy_words();
  for (const auto& [name, copy] : meshes_) words += copy.copy_words();
  return words;
}

std::vector<MPI_Request> StateFiles::copy_to(std::span<double> memory) {
  std::vector<MPI_Request> requests;
  for (auto& [key, copy] : species_) {
    copy.copy_to(memory);
    memory = memory.subspan(copy.copy_words());
  }
  for (auto& [name, copy] : meshes_) {
    copy.copy_to(memory, requests);
    memory = memory.subspan(copy.copy_words());
  }
  derived_fields_.clear();
  copied_ = true;
  return requests;
}

// The steps are not held for the digest: with a copy, the writer's thread computes it from that.
std::uint64_t StateFiles::digest_term() const {
  if (!copied_) {
    const std::uint64_t digest = compute_digest(*state_);
    return comm_.rank() == 0 ? digest : 0;
  }
  std::uint64_t sum = 0;
  std::uint64_t part = 0;
  for (std::size_t s = 0; s < schema_.species.size(); ++s) {
    sum += species_.at({s, 1}).digest_term(hash(0, ++part));
  }
  for (const Mesh& mesh : schema_.meshes) sum += meshes_.at(mesh.name).digest_term(hash(0, ++part));
  return sum;
}

}  // namespace godwit
