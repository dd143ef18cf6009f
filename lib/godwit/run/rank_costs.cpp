#include "godwit/run/rank_costs.hpp"

#include <algorithm>

#include "godwit/io/memory.hpp"
#include "godwit/run/footprint.hpp"

namespace godwit {
namespace {

// Times on a CPU core, over that of a step of one particle in free flight.
constexpr double empty_step_time = 5e3;
constexpr double search_time = 4e5;
constexpr double crossing_time_per_column = 1.5;
constexpr double rebuild_time = 2e4;
constexpr double halo_planning_time = 2e5;
constexpr double rebuild_time_per_byte = 0.2;  // of a new block's fields and working memory

/// Collective. The bytes that every rank can count on, if those that share memory take equal parts.
double least_share_of_memory(const Communicator& comm) {
  const Communicator node = comm.node();
  double share = usable_memory(comm).bytes / node.size();
  if (const std::optional<DeviceMemory> memory = device_memory_bytes()) {
    const std::uint64_t device = std::hash<std::string>{}(this_device().id);
    std::vector<std::uint64_t> devices(node.size());
    MPI_Allgather(&device, 1, MPI_UINT64_T, devices.data(), 1, MPI_UINT64_T, node.get());
    share = static_cast<double>(memory->free.value_or(memory->total)) /
            static_cast<double>(std::ranges::count(devices, device));
  }
  constexpr double usable = 0.9;  // The rest is for the program, MPI and the samples' errors.
  return usable * -comm.max(-share);
}

}  // namespace

RankCosts rank_costs(const Communicator& comm, const Problem& problem) {
  if (!problem.balance || comm.size() == 1) return {};
  const Model* const model = problem.model.get();
  const Schema schema = model->schema();
  const Hints hints = model->hints();
  const Domain domain = problem.domain;

  int columns = 0;
  for (const Species& species : schema.species) columns = std::max(columns, species.columns());
  double field_bytes = 0;
  for (const Mesh& mesh : schema.meshes) field_bytes += 8.0 * mesh.components;
  const double cell_bytes = field_bytes + hints.scratch_bytes_per_cell;
  const double count = std::max(1.0, static_cast<double>(model->particle_count()));
  const bool one_node = comm.node().size() == comm.size();
  const double unit = hints.particle_time;
  return {.cell = problem.balance->cell_cost,
          .ghost_width = schema.ghost_width,
          .crossing = crossing_time_per_column * columns / unit,
          .step = empty_step_time / unit,
          .rebuild = (rebuild_time + (cell_bytes > 0 ? halo_planning_time : 0)) / unit,
          .rebuild_cell = rebuild_time_per_byte * cell_bytes / unit,
          .particle_bytes =
              Footprint(*model, schema, domain, domain.box(), problem.exchange).particles / count,
          .field_bytes = field_bytes,
          .grid_bytes = [=](const Box& box) { return Footprint(*model, schema, domain, box).grid; },
          .capacity = least_share_of_memory(comm),
          .memory_is_pooled = one_node && !on_gpu};
}

double guess_search_cost(const Hints& hints) { return search_time / hints.particle_time; }

}  // namespace godwit
