#pragma once

#include <mpi.h>

#include <atomic>
#include <cstdint>

namespace godwit::test {

/// What the test program has done so far, seen through `operator new` and MPI's profiling
/// interface.
struct Spy {
  std::atomic<std::int64_t> allocations = 0;
  std::int64_t blocking_collectives = 0;
  std::int64_t synchronous_sends = 0;
  std::int64_t nonblocking_barriers = 0;
  std::int64_t nonblocking_reductions = 0;
  std::int64_t persistent_starts = 0;
  std::int64_t graphs = 0;
  int largest_tag = 0;
  /// The communicators of the latest probe, and of the latest barrier or reduce-scatter.
  MPI_Comm probed = MPI_COMM_NULL;
  MPI_Comm synchronised = MPI_COMM_NULL;
  std::int64_t open_requests = 0;  // but not the persistent ones
  std::int64_t duplicates = 0;     // of communicators

  /// How many times `MPI_Test` denies that a complete request is complete.
  int test_lag = 0;
  /// Whether MPI takes the liberties that its standard allows, at random: calls are late, messages
  /// from different ranks overtake each other, and persistent requests start in any order.
  bool chaos = false;
  /// If it is set, MPI says that a rank is on this node, and shares memory only with others on it.
  int (*node_of_rank)(int) = nullptr;
};

extern Spy spy;

}  // namespace godwit::test
