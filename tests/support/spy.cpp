#include "spy.hpp"

#include <mpi.h>

#include <algorithm>
#include <cstdlib>
#include <new>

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

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): they differ between MPIs.
extern "C" {

int MPI_Barrier(MPI_Comm comm) {
  ++spy.blocking_collectives;
  return PMPI_Barrier(comm);
}

int MPI_Allreduce(const void* in, void* out, int count, MPI_Datatype type, MPI_Op op,
                  MPI_Comm comm) {
  ++spy.blocking_collectives;
  return PMPI_Allreduce(in, out, count, type, op, comm);
}

int MPI_Bcast(void* data, int count, MPI_Datatype type, int root, MPI_Comm comm) {
  ++spy.blocking_collectives;
  return PMPI_Bcast(data, count, type, root, comm);
}

int MPI_Comm_dup(MPI_Comm comm, MPI_Comm* copy) {
  ++spy.blocking_collectives;
  return PMPI_Comm_dup(comm, copy);
}

int MPI_Issend(const void* data, int count, MPI_Datatype type, int rank, int tag, MPI_Comm comm,
               MPI_Request* request) {
  ++spy.synchronous_sends;
  spy.largest_tag = std::max(spy.largest_tag, tag);
  return PMPI_Issend(data, count, type, rank, tag, comm, request);
}

int MPI_Ibarrier(MPI_Comm comm, MPI_Request* request) {
  ++spy.nonblocking_barriers;
  return PMPI_Ibarrier(comm, request);
}

int MPI_Iallreduce(const void* in, void* out, int count, MPI_Datatype type, MPI_Op op,
                   MPI_Comm comm, MPI_Request* request) {
  ++spy.nonblocking_reductions;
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
  return PMPI_Startall(count, requests);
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
  return PMPI_Test(request, complete, status);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
