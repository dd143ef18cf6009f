// What a protocol does to memory without messages: its copies, and its reads and writes of windows.
// scripts/simulate has the linker wrap memcpy and memmove, and the compiler call functions for
// atomic loads and stores. So they cost time with no change to the protocol's source.
#include <mpi.h>

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <map>
#include <simgrid/s4u/Engine.hpp>
#include <utility>
#include <vector>

#include "machine.hpp"

namespace simulation {
namespace {

constexpr double copy_start_seconds = 10e-9;
constexpr double put_seconds = 200e-9;           // as for a send
constexpr double shared_store_seconds = 100e-9;  // into another rank's segment

struct Segment {
  std::byte* start;
  MPI_Aint bytes;
  int unit;
  int owner;  // in MPI_COMM_WORLD
};

/// One rank's handle on a window.
struct Window {
  std::vector<const Segment*> segments;  // by rank
  bool fenced = false;                   // whether a fence has opened it to puts
  double puts_done_at = 0;
};

std::map<const void*, Segment, std::greater<>> segments;  // by their starts
std::map<MPI_Win, Window> windows;

void charge_copy(std::size_t bytes) {
  if (bytes > 0) charge(copy_start_seconds + static_cast<double>(bytes) / copied_bytes_per_second);
}

/// The rank whose segment holds an address, or -1.
int owner_of(const void* address) {
  const auto found = segments.lower_bound(address);
  if (found == segments.end()) return -1;
  const Segment& segment = found->second;
  return std::less<>()(address, segment.start + segment.bytes) ? segment.owner : -1;
}

}  // namespace
}  // namespace simulation

using namespace simulation;

// NOLINTBEGIN(*-reserved-identifier,readability-identifier-naming,*-declaration-parameter-name)
extern "C" {

void* __real_memmove(void* to, const void* from, std::size_t bytes);

void* __wrap_memmove(void* to, const void* from, std::size_t bytes) {
  charge_copy(bytes);
  return __real_memmove(to, from, bytes);
}

void* __wrap_memcpy(void* to, const void* from, std::size_t bytes) {
  return __wrap_memmove(to, from, bytes);
}

// One rank runs at a time, so plain loads and stores are atomic.
std::uint64_t __wrap___atomic_load_8(const std::uint64_t* word, int /*order*/) {
  poll_memory();
  return *word;
}

void __wrap___atomic_store_8(std::uint64_t* word, std::uint64_t value, int /*order*/) {
  const int owner = owner_of(word);
  if (owner >= 0 && owner != own_rank()) {
    charge(shared_store_seconds);
    pay();
  }
  *word = value;
  if (owner >= 0) notify(owner);
}
}

// This memory is never freed.
int MPI_Win_allocate(MPI_Aint bytes, int unit, MPI_Info info, MPI_Comm comm, void* start,
                     MPI_Win* window) {
  auto* const memory = static_cast<std::byte*>(std::malloc(bytes + 1));
  const Segment* const own = &(segments[memory] = {memory, bytes, unit, own_rank()});
  *static_cast<void**>(start) = memory;
  int ranks = 0;
  MPI_Comm_size(comm, &ranks);
  std::vector<const Segment*> all(ranks);
  MPI_Allgather(static_cast<const void*>(&own), sizeof(void*), MPI_BYTE,
                static_cast<void*>(all.data()), sizeof(void*), MPI_BYTE, comm);
  const int result = MPI_Win_create(memory, bytes, unit, info, comm, window);
  windows[*window] = {std::move(all)};
  return result;
}

// SMPI's query gives the same segment for every rank.
int MPI_Win_allocate_shared(MPI_Aint bytes, int unit, MPI_Info info, MPI_Comm comm, void* start,
                            MPI_Win* window) {
  return MPI_Win_allocate(bytes, unit, info, comm, start, window);
}

int MPI_Win_shared_query(MPI_Win window, int rank, MPI_Aint* bytes, int* unit, void* start) {
  const Segment& segment = *windows.at(window).segments.at(rank);
  *bytes = segment.bytes;
  *unit = segment.unit;
  *static_cast<void**>(start) = segment.start;
  return MPI_SUCCESS;
}

// SMPI's takes a time that grows with the square of the puts under way. Between two fences, this
// writes at once and leaves the waiting to the second.
int MPI_Put(const void* data, int count, MPI_Datatype type, int rank, MPI_Aint offset,
            int target_count, MPI_Datatype target_type, MPI_Win window) {
  int type_bytes = 0;
  MPI_Aint lower = 0;
  MPI_Aint extent = 0;
  MPI_Type_size(type, &type_bytes);
  MPI_Type_get_extent(type, &lower, &extent);
  const auto known = windows.find(window);
  if (known == windows.end() || !known->second.fenced || rank == MPI_PROC_NULL ||
      type != target_type || lower != 0 || extent != type_bytes) {
    return PMPI_Put(data, count, type, rank, offset, target_count, target_type, window);
  }
  charge(put_seconds);
  pay();
  const Segment& target = *known->second.segments.at(rank);
  const std::size_t bytes = static_cast<std::size_t>(count) * type_bytes;
  __real_memmove(target.start + offset * target.unit, data, bytes);
  double& done = known->second.puts_done_at;
  done = std::max(done, transfer(own_rank(), target.owner, static_cast<double>(bytes)));
  return MPI_SUCCESS;
}

int MPI_Win_fence(int promises, MPI_Win window) {
  if (const auto known = windows.find(window); known != windows.end()) {
    known->second.fenced = (promises & MPI_MODE_NOSUCCEED) == 0;
    charge(std::max(0.0, known->second.puts_done_at - simgrid::s4u::Engine::get_clock()));
  }
  pay();
  return PMPI_Win_fence(promises, window);
}
// NOLINTEND(*-reserved-identifier,readability-identifier-naming,*-declaration-parameter-name)
