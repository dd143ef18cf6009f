#pragma once

#include <cstdint>
#include <string>

#include "godwit/comm/communicator.hpp"

namespace godwit {

/// Collective. Throws an `InputError` that starts with `cause` if the ranks of a node need more
/// bytes of host memory together than it has, or those of a cgroup more than its limit.
void require_memory(const Communicator& comm, const std::string& cause, double bytes);

/// Collective. The same for bytes that kernels use, which on a GPU are the device's. Kokkos must be
/// running.
void require_device_memory(const Communicator& comm, const std::string& cause, double bytes);

struct UsableMemory {
  double bytes;
  bool limited_by_cgroup;
};

/// Collective. The host memory that the ranks on this rank's node may use together.
UsableMemory usable_memory(const Communicator& comm);

/// The most host memory that this process has held.
std::int64_t peak_memory_bytes();

/// A size for people to read, such as "1.5 GB".
std::string format_bytes(double bytes);

}  // namespace godwit
