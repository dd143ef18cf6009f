#include "godwit/run/memory.hpp"

#include <fmt/core.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>

#include "godwit/comm/errors.hpp"

namespace godwit {

Footprint::Footprint(const Model& model, const Schema& schema, const Box& block) {
  const double count = model.expected_particles(block);
  for (const Species& species : schema.species) particles += Particles::bytes(species, count);
  particles += count * schema.scratch_bytes_per_particle;

  double cell_bytes = schema.scratch_bytes_per_cell;
  for (const Mesh& mesh : schema.meshes) cell_bytes += mesh.components * double{sizeof(double)};
  const Box stored = block.grown(schema.ghost_width);
  grid = cell_bytes * stored.extent(0) * stored.extent(1) * stored.extent(2);
}

void require_memory(const Communicator& comm, const std::string& cause, double bytes) {
  // A GPU's memory is not overcommitted, so there the allocation itself is the test.
  if (on_gpu) return;
  MPI_Allreduce(MPI_IN_PLACE, &bytes, 1, MPI_DOUBLE, MPI_SUM, comm.node().get());
  comm.agree<InputError>([&] {
    if (bytes <= physical_memory_bytes()) return;
    throw InputError(fmt::format(
        "{}: the run cannot fit in memory: it needs {} on the node of rank {}, which "
        "has {}",
        cause, format_bytes(bytes), comm.rank(), format_bytes(physical_memory_bytes())));
  });
}

double physical_memory_bytes() {
  return static_cast<double>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
}

std::int64_t peak_memory_bytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss * 1024;  // Linux counts it in KiB.
}

std::string format_bytes(double bytes) {
  constexpr std::array units{"B", "kB", "MB", "GB", "TB", "PB", "EB"};
  std::size_t unit = 0;
  for (; bytes >= 999.5 && unit + 1 < units.size(); ++unit) bytes /= 1000;
  return fmt::format("{:.3g} {}", bytes, units[unit]);
}

}  // namespace godwit
