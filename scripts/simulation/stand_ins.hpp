#pragma once

#include <mpi.h>

namespace simulation {

/// Call it when a request is complete. If that was a step of a nonblocking barrier which has more,
/// it starts the next in the same request and returns true.
bool continue_barrier(MPI_Request* request);

/// The number in MPI_COMM_WORLD of a rank of `comm`.
int world_rank(MPI_Comm comm, int rank);

}  // namespace simulation
