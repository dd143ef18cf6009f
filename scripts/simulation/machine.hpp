// What the files of the simulated machine share. All ranks are coroutines of one process, and so
// share its globals. docs/simulation.md says where each cost comes from.
#pragma once

#include <cstdint>

namespace simulation {

/// Consecutive ranks fill a node.
inline int ranks_per_node = 1;

/// Leaves MPI_Ibarrier to SMPI, under which NBX loses messages. It shows that the check can fail.
inline bool use_smpi_ibarrier = false;

/// For a copy by a protocol, and for MPI's copy within a node.
inline constexpr double copied_bytes_per_second = 11e9;

// network.cpp

/// Every message that MPI has carried, within its collectives too.
inline std::int64_t transfers = 0;
/// Call it once, before the first message that is to take time.
void start_network(int ranks);
/// Puts a message into the network now, and returns the time at which it arrives.
double transfer(int from, int to, double bytes);

// polling.cpp

/// How often any rank has been notified.
inline std::int64_t notifications = 0;
/// The rank of the caller in MPI_COMM_WORLD.
int own_rank();
/// Charges the caller for CPU time. Its clock moves on at the next `pay`.
void charge(double seconds);
/// Call it before the caller does something that another rank can see.
void pay();
/// Drops the charges that the caller has not paid.
void forgive();
/// Tells a rank that its polls may now succeed, and wakes it.
void notify(int rank);
/// Call it before a read of shared memory. It sleeps if the caller is only spinning.
void poll_memory();

}  // namespace simulation
