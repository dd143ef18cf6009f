#include "godwit/device/local_rank.hpp"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <vector>

namespace godwit {
namespace {

/// Kokkos reads it whatever the MPI is: see mpi_local_rank_on_node in Kokkos_CPUDiscovery.cpp.
constexpr const char* local_rank_variable = "OMPI_COMM_WORLD_LOCAL_RANK";

/// A hash of the variables by which a launcher or a user narrows the GPUs that a process sees.
std::uint64_t hash_visible_devices() {
  std::string values;
  for (const char* name :
       {"CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL",
        "ZE_AFFINITY_MASK", "ONEAPI_DEVICE_SELECTOR", "KOKKOS_VISIBLE_DEVICES"}) {
    if (const char* value = std::getenv(name)) values += value;
    values += '\n';
  }
  return std::hash<std::string>()(values);
}

}  // namespace

ScopedLocalRank::ScopedLocalRank(const Communicator& comm) {
  const Communicator node = comm.node();
  const std::uint64_t mine = hash_visible_devices();
  std::vector<std::uint64_t> all(node.size());
  MPI_Allgather(&mine, 1, MPI_UINT64_T, all.data(), 1, MPI_UINT64_T, node.get());
  const auto local_rank = std::count(all.begin(), all.begin() + node.rank(), mine);
  if (const char* value = std::getenv(local_rank_variable)) launchers_value_ = value;
  setenv(local_rank_variable, std::to_string(local_rank).c_str(), 1);
}

ScopedLocalRank::~ScopedLocalRank() {
  if (launchers_value_) {
    setenv(local_rank_variable, launchers_value_->c_str(), 1);
  } else {
    unsetenv(local_rank_variable);
  }
}

}  // namespace godwit
