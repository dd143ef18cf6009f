#include "spy.hpp"

#include <mpi.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <new>
#include <random>
#include <thread>

godwit::test::Spy godwit::test::spy;
using godwit::test::spy;

#ifndef __CUDACC__  // nvcc would take these for the device too.
void* operator new(std::size_t bytes) {
  ++spy.allocations;
  void* memory = std::malloc(std::max<std::size_t>(bytes, 1));
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  ++spy.allocations;
  return std::malloc(std::max<std::size_t>(bytes, 1));
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }
#endif

namespace {

/// A number below `count`. Each rank has a sequence of its own.
int draw(int count) {
  static std::minstd_rand bits = [] {
    int rank = 0;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return std::minstd_rand(rank + 1);
  }();
  return static_cast<int>(bits() % count);
}

void dawdle() {
  if (spy.chaos && draw(6) == 0) std::this_thread::sleep_for(std::chrono::microseconds(draw(400)));
}

/// Runs a call that may complete some requests, and counts those that it does.
template <class Call>
int closing(int count, const MPI_Request* requests, const Call& call) {
  spy.open_requests += std::count(requests, requests + count, MPI_REQUEST_NULL);
  const int status = call();
  spy.open_requests -= std::count(requests, requests + count, MPI_REQUEST_NULL);
  return status;
}

void opening() {
  dawdle();
  ++spy.open_requests;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): they differ between MPIs.
extern "C" {

int MPI_Barrier(MPI_Comm comm) {
  ++spy.blocking_collectives;
  return PMPI_Barrier(comm);
}

int MPI_Allreduce(const void* in, void* out, int count, MPI_Datatype type, MPI_Op op,
                  MPI_Comm comm) {
  ++spy.blocking_collectives;
  dawdle();
  return PMPI_Allreduce(in, out, count, type, op, comm);
}

int MPI_Bcast(void* data, int count, MPI_Datatype type, int root, MPI_Comm comm) {
  ++spy.blocking_collectives;
  return PMPI_Bcast(data, count, type, root, comm);
}

int MPI_Comm_dup(MPI_Comm comm, MPI_Comm* copy) {
  ++spy.blocking_collectives;
  ++spy.duplicates;
  return PMPI_Comm_dup(comm, copy);
}

int MPI_Comm_split_type(MPI_Comm comm, int type, int key, MPI_Info info, MPI_Comm* part) {
  if (spy.node_of_rank == nullptr) return PMPI_Comm_split_type(comm, type, key, info, part);
  int rank = 0;
  PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return PMPI_Comm_split(comm, spy.node_of_rank(rank), key, part);
}

int MPI_Issend(const void* data, int count, MPI_Datatype type, int rank, int tag, MPI_Comm comm,
               MPI_Request* request) {
  ++spy.synchronous_sends;
  spy.largest_tag = std::max(spy.largest_tag, tag);
  opening();
  return PMPI_Issend(data, count, type, rank, tag, comm, request);
}

int MPI_Ibarrier(MPI_Comm comm, MPI_Request* request) {
  ++spy.nonblocking_barriers;
  spy.synchronised = comm;
  opening();
  return PMPI_Ibarrier(comm, request);
}

int MPI_Reduce_scatter_block(const void* in, void* out, int count, MPI_Datatype type, MPI_Op op,
                             MPI_Comm comm) {
  spy.synchronised = comm;
  return PMPI_Reduce_scatter_block(in, out, count, type, op, comm);
}

int MPI_Iallreduce(const void* in, void* out, int count, MPI_Datatype type, MPI_Op op,
                   MPI_Comm comm, MPI_Request* request) {
  ++spy.nonblocking_reductions;
  opening();
  return PMPI_Iallreduce(in, out, count, type, op, comm, request);
}

int MPI_Dist_graph_create_adjacent(MPI_Comm comm, int in_degree, const int* sources,
                                   const int* in_weights, int out_degree, const int* destinations,
                                   const int* out_weights, MPI_Info info, int reorder,
                                   MPI_Comm* graph) {
  ++spy.graphs;
  return PMPI_Dist_graph_create_adjacent(comm, in_degree, sources, in_weights, out_degree,
                                         destinations, out_weights, info, reorder, graph);
}

int MPI_Startall(int count, MPI_Request* requests) {
  spy.persistent_starts += count;
  if (!spy.chaos) return PMPI_Startall(count, requests);
  for (int left = count, next = draw(count); left > 0; --left, next = (next + count - 1) % count) {
    dawdle();
    PMPI_Start(&requests[next]);
  }
  return MPI_SUCCESS;
}

int MPI_Test(MPI_Request* request, int* complete, MPI_Status* status) {
  static int denied = 0;
  if (denied < spy.test_lag) {
    PMPI_Request_get_status(*request, complete, MPI_STATUS_IGNORE);
    denied += *complete != 0 ? 1 : 0;
    *complete = 0;
    return MPI_SUCCESS;
  }
  denied = 0;
  dawdle();
  return closing(1, request, [&] { return PMPI_Test(request, complete, status); });
}

int MPI_Testall(int count, MPI_Request* requests, int* complete, MPI_Status* statuses) {
  return closing(count, requests,
                 [&] { return PMPI_Testall(count, requests, complete, statuses); });
}

int MPI_Wait(MPI_Request* request, MPI_Status* status) {
  return closing(1, request, [&] { return PMPI_Wait(request, status); });
}

int MPI_Waitall(int count, MPI_Request* requests, MPI_Status* statuses) {
  dawdle();
  return closing(count, requests, [&] { return PMPI_Waitall(count, requests, statuses); });
}

int MPI_Isend(const void* data, int count, MPI_Datatype type, int rank, int tag, MPI_Comm comm,
              MPI_Request* request) {
  opening();
  // A standard send need not be buffered.
  const auto send = spy.chaos && draw(2) == 0 ? PMPI_Issend : PMPI_Isend;
  return send(data, count, type, rank, tag, comm, request);
}

int MPI_Irecv(void* data, int count, MPI_Datatype type, int rank, int tag, MPI_Comm comm,
              MPI_Request* request) {
  opening();
  return PMPI_Irecv(data, count, type, rank, tag, comm, request);
}

int MPI_Iprobe(int rank, int tag, MPI_Comm comm, int* found, MPI_Status* status) {
  spy.probed = comm;
  if (spy.chaos && rank == MPI_ANY_SOURCE) {
    PMPI_Comm_size(comm, &rank);
    rank = draw(rank);
  }
  return PMPI_Iprobe(rank, tag, comm, found, status);
}

int MPI_Win_fence(int promises, MPI_Win window) {
  dawdle();
  return PMPI_Win_fence(promises, window);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
