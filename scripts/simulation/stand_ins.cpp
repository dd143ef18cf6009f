// Stand-ins for the MPI calls that SMPI 3.32 lacks or simulates badly. The linker
// binds the library's calls to these. They cover the library's use, and not the whole standard.
#include "stand_ins.hpp"

#include <cstddef>
#include <map>
#include <unordered_map>
#include <vector>

#include "machine.hpp"

namespace simulation {
namespace {

// The highest tags that the standard promises, which a protocol is unlikely to use.
constexpr int barrier_tag = 32767;
constexpr int neighbor_tag = 32766;

struct Place {
  explicit Place(MPI_Comm comm) {
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
  }
  int rank = 0;
  int size = 0;
};

/// By rank, the sends of its barriers. A barrier does not wait for them, as MPI would buffer them.
std::unordered_map<int, std::vector<MPI_Request>> signals;

/// A dissemination barrier: a rank signals those 1, 2, 4... ahead, each after hearing from the
/// one half as far behind.
struct Barrier {
  /// Starts the next step, whose request is `heard`. After the last it does nothing.
  void advance(MPI_Request* heard) {
    const auto [rank, size] = Place(comm);
    if (distance >= size) return;
    MPI_Irecv(nullptr, 0, MPI_BYTE, (rank - distance + size) % size, barrier_tag, comm, heard);
    MPI_Isend(nullptr, 0, MPI_BYTE, (rank + distance) % size, barrier_tag, comm,
              &signals[own_rank()].emplace_back());
    distance *= 2;
  }
  MPI_Comm comm;
  int distance = 1;
};

// All ranks share these maps, and each has keys of its own.
std::unordered_map<const MPI_Request*, Barrier> barriers;
std::map<MPI_Comm, std::vector<int>> neighbors;

}  // namespace

bool continue_barrier(MPI_Request* request) {
  const auto barrier = barriers.find(request);
  if (barrier == barriers.end()) return false;
  barrier->second.advance(request);  // Other ranks run meanwhile, and may rehash the map.
  if (*request == MPI_REQUEST_NULL) barriers.erase(request);
  return *request != MPI_REQUEST_NULL;
}

int world_rank(MPI_Comm comm, int rank) {
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Group world = MPI_GROUP_NULL;
  MPI_Comm_group(comm, &group);
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  int found = 0;
  MPI_Group_translate_ranks(group, 1, &rank, world, &found);
  return found;
}

}  // namespace simulation

using namespace simulation;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

// SMPI's completes before all ranks have entered it.
int MPI_Ibarrier(MPI_Comm comm, MPI_Request* request) {
  if (use_smpi_ibarrier) return PMPI_Ibarrier(comm, request);
  std::erase_if(signals[own_rank()], [](MPI_Request sent) {
    int complete = 0;
    PMPI_Test(&sent, &complete, MPI_STATUS_IGNORE);
    return complete != 0;
  });
  barriers.insert_or_assign(request, Barrier{comm}).first->second.advance(request);
  return MPI_SUCCESS;
}

// SMPI's copies the list of ranks on each of them. This shares it, and copies no attributes.
int MPI_Comm_dup(MPI_Comm comm, MPI_Comm* copy) {
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Comm_group(comm, &group);
  return MPI_Comm_create(comm, group, copy);
}

// To SMPI, each rank is a node.
int MPI_Comm_split_type(MPI_Comm comm, int, int key, MPI_Info, MPI_Comm* node) {
  return MPI_Comm_split(comm, own_rank() / ranks_per_node, key, node);
}

// SMPI aborts in the three calls below. Being a neighbour is mutual, so one list serves both ways.
int MPI_Dist_graph_create_adjacent(MPI_Comm comm, int degree, const int* ranks, const int*, int,
                                   const int*, const int*, MPI_Info, int, MPI_Comm* graph) {
  const int result = MPI_Comm_dup(comm, graph);
  neighbors[*graph].assign(ranks, ranks + degree);
  return result;
}

int MPI_Neighbor_alltoallw(const void* out, const int* out_counts, const MPI_Aint* out_offsets,
                           const MPI_Datatype* out_types, void* in, const int* in_counts,
                           const MPI_Aint* in_offsets, const MPI_Datatype* in_types,
                           MPI_Comm graph) {
  const std::vector<int>& ranks = neighbors.at(graph);
  std::vector<MPI_Request> requests;
  for (std::size_t i = 0; i < ranks.size(); ++i) {
    MPI_Irecv(static_cast<std::byte*>(in) + in_offsets[i], in_counts[i], in_types[i], ranks[i],
              neighbor_tag, graph, &requests.emplace_back());
  }
  for (std::size_t i = 0; i < ranks.size(); ++i) {
    MPI_Isend(static_cast<const std::byte*>(out) + out_offsets[i], out_counts[i], out_types[i],
              ranks[i], neighbor_tag, graph, &requests.emplace_back());
  }
  return MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
}

// The type and the count are the same both ways.
int MPI_Neighbor_alltoall(const void* out, int count, MPI_Datatype type, void* in, int,
                          MPI_Datatype, MPI_Comm graph) {
  int type_bytes = 0;
  MPI_Type_size(type, &type_bytes);
  const std::vector counts(neighbors.at(graph).size(), count);
  const std::vector types(counts.size(), type);
  std::vector<MPI_Aint> offsets(counts.size());
  for (MPI_Aint i = 0; i < std::ssize(offsets); ++i) offsets[i] = i * count * type_bytes;
  return MPI_Neighbor_alltoallw(out, counts.data(), offsets.data(), types.data(), in, counts.data(),
                                offsets.data(), types.data(), graph);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
