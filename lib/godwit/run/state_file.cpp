#include "godwit/run/state_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "godwit/comm/hash.hpp"
#include "godwit/comm/partition.hpp"
#include "godwit/io/openpmd_reader.hpp"
#include "godwit/run/build_info.hpp"
#include "godwit/run/stored_parameters.hpp"

namespace godwit {
namespace {

/// The particles of one species that this rank writes.
struct WrittenParticles {
  WrittenParticles(const Communicator& comm, const Particles& from, std::uint64_t stride)
      : particles(&from), size(from.size()), counts(comm.size()) {
    if (stride > 1) choose(stride);
    const auto mine = static_cast<std::uint64_t>(size);
    MPI_Allgather(&mine, 1, MPI_UINT64_T, counts.data(), 1, MPI_UINT64_T, comm.get());
    offset = std::reduce(counts.begin(), counts.begin() + comm.rank());
  }

  std::uint64_t total() const { return std::reduce(counts.begin(), counts.end()); }

  /// Chooses by a hash of the id, since ids follow patterns: the sites of a lattice, or multiples
  /// of a power of two.
  void choose(std::uint64_t stride) {
    const Columns columns = particles->columns();
    indices = Buffer<std::int64_t>("sampled particles", size);
    const auto list = indices.span();
    const std::int64_t all = std::exchange(size, 0);
    Kokkos::parallel_scan(
        "output:sample", Range(0, all),
        KOKKOS_LAMBDA(std::int64_t i, std::int64_t& before, bool last_pass) {
          if (hash_id(columns.id(i)) % stride != 0) return;
          if (last_pass) list[before] = i;
          ++before;
        },
        size);
  }

  std::span<const double> gather(int column, std::int64_t first, std::int64_t count,
                                 MirroredBuffer<double>& buffer) const {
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

void write_species(SharedFile& file, const Frame& frame, const WrittenParticles& written,
                   MirroredBuffer<double>& buffer) {
  const auto write = [&](const std::string& dataset, const auto& host_copy) {
    for (std::int64_t first = 0; first == 0 || first < written.size; first += values_per_piece) {
      const std::int64_t count = std::min(values_per_piece, written.size - first);
      file.write({dataset, list_slab(static_cast<std::int64_t>(written.offset) + first, count),
                  /*collective=*/false, host_copy(first, count)});
    }
  };
  const Selection& selection = frame.selection;
  const Species& species = written.particles->species();
  const auto paths = column_paths(species);
  for (int column = 0; column < std::ssize(paths); ++column) {
    if (column >= first_attribute_column && !selection.has_attribute(record_of(paths[column])))
      continue;
    write(fmt::format("{}particles/{}/{}", frame.base_path(), species.name, paths[column]),
          [&](std::int64_t first, std::int64_t count) {
            const auto values = written.gather(column, first, count, buffer);
            return std::vector(values.begin(), values.end());
          });
  }
  if (selection.for_xdmf && written.total() > 0) {
    write(vertices_path(species.name), [&](std::int64_t first, std::int64_t count) {
      std::vector<double> indices(count);
      std::uint64_t next = written.offset + first;
      for (double& bits : indices) bits = std::bit_cast<double>(next++);
      return indices;
    });
  }
}

std::vector<double> gather_cells(const FieldView<double>& field, int component, const Box& box,
                                 MirroredBuffer<double>& buffer) {
  buffer.reserve(box.volume());
  const auto values = buffer.device();
  for_each_cell(
      "output:cells", box,
      KOKKOS_LAMBDA(const Int3& cell) { values[box.index(cell)] = field(cell, component); });
  buffer.to_mirror(box.volume());
  return {buffer.mirror().begin(), buffer.mirror().begin() + box.volume()};
}

/// A block's rows are scattered over a dataset, so ranks write them together.
void write_meshes(SharedFile& file, const Frame& frame, const State& state,
                  MirroredBuffer<double>& buffer) {
  const std::int64_t slices = state.comm.max(1 + state.block.volume() / (4 * values_per_piece));
  for (std::size_t m = 0; m < frame.meshes.size(); ++m) {
    const Mesh& mesh = frame.meshes[m];
    if (!frame.selection.has_mesh(mesh.name)) continue;
    for (int c = 0; c < mesh.components; ++c) {
      for (std::int64_t slice = 0; slice < slices; ++slice) {
        const Box box = slice_of(state.block, slice, slices);
        file.write({frame.base_path() + "meshes/" + component_path(mesh.name, mesh.components, c),
                    slab_of(box), /*collective=*/true,
                    gather_cells(state.fields[m].view(), c, box, buffer)});
      }
    }
  }
}

}  // namespace

Box slice_of(const Box& block, std::int64_t slice, std::int64_t slices) {
  const int axis = block.extent(2) >= std::min<std::int64_t>(slices, block.extent(1)) ? 2 : 1;
  const Partition cut{block.extent(axis), static_cast<int>(slices)};
  Box box = block;
  box.lower[axis] = block.lower[axis] + static_cast<int>(cut.begin(slice));
  box.upper[axis] = block.lower[axis] + static_cast<int>(cut.begin(slice + 1));
  return box;
}

WriteTimes write_state(const fs::path& path, const Problem& problem, const State& state,
                       const Selection& selection, std::function<void(hid_t)> annotate) {
  const Schema schema = problem.model->schema();
  Frame frame{.step = state.step,
              .dt = problem.model->dt(),
              .domain = state.domain,
              .blocks = state.blocks,
              .species = schema.species,
              .counts = {},
              .meshes = schema.meshes,
              .selection = selection,
              .config = to_yaml(problem.config),
              .version = build_info().version,
              .annotate = with_parameters(problem.config, std::move(annotate)),
              .annotation_bytes = word_bytes * std::ssize(state.history.rows)};
  std::vector<WrittenParticles> species;
  species.reserve(state.species.size());
  for (const Particles& particles : state.species) {
    frame.counts.push_back(species.emplace_back(state.comm, particles, selection.id_stride).counts);
  }

  SharedFile file(state.comm, path, frame.data_bytes(), frame.structure_bytes(),
                  [&](hid_t root) { lay_out_frame(root, frame); });
  MirroredBuffer<double> buffer("output buffer", host_transport);
  for (const WrittenParticles& written : species) write_species(file, frame, written, buffer);
  write_meshes(file, frame, state, buffer);
  return file.finish();
}

}  // namespace godwit
