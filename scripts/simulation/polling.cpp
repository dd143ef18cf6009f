// The CPU time of a rank, and its polls. Simulating every turn of a polling loop would take most of
// the time, so a rank whose polls keep failing sleeps until something happens that concerns it.
#include <mpi.h>

#include <algorithm>
#include <array>
#include <simgrid/s4u/Actor.hpp>
#include <simgrid/s4u/Semaphore.hpp>
#include <utility>
#include <vector>

#include "godwit/comm/hash.hpp"
#include "machine.hpp"
#include "stand_ins.hpp"

namespace simulation {
namespace {

constexpr double probe_seconds = 60e-9;
constexpr double test_seconds = 20e-9;
constexpr double receive_seconds = 100e-9;
constexpr double shortest_sleep_seconds = 10e-9;  // SimGrid's clock is no finer.
/// A sleeper looks again after this long, in case it waits for something that notifies nobody.
constexpr double longest_sleep_seconds = 100e-6;

struct Cpu {
  double unpaid_seconds = 0;
  // Since the rank was last notified or got something done: the polls that have failed, how often
  // one of those was repeated, and its reads of shared memory.
  std::vector<std::uint64_t> failed_polls;
  int repeats = 0;
  int reads = 0;
  bool notified = false;
  bool asleep = false;
  simgrid::s4u::SemaphorePtr alarm;
};

// By process id: SimGrid's kernel, the ranks, and the watchdog.
std::array<Cpu, 4096 + 2> cpus;

Cpu& own_cpu() { return cpus.at(simgrid::s4u::this_actor::get_pid()); }

void forget_polls(Cpu& cpu) {
  cpu.failed_polls.clear();
  cpu.repeats = cpu.reads = 0;
}

void sleep_until_notified(Cpu& cpu) {
  cpu.notified = false;
  pay();
  if (cpu.notified) return;
  if (!cpu.alarm) cpu.alarm = simgrid::s4u::Semaphore::create(0);
  if (cpu.notified) return;  // Other ranks run during any call of SimGrid.
  cpu.asleep = true;
  cpu.alarm->acquire_timeout(longest_sleep_seconds);
  cpu.asleep = false;
}

/// Returns `attempt()`, or false without calling it if it must fail again. `key` names the poll.
template <class Attempt>
bool poll_mpi(std::uint64_t key, double seconds, const Attempt& attempt) {
  constexpr int spinning = 8;  // repeats
  Cpu& cpu = own_cpu();
  if (std::ranges::count(cpu.failed_polls, key) > 0) {
    if (++cpu.repeats < spinning) return false;
    sleep_until_notified(cpu);
    forget_polls(cpu);
  }
  cpu.failed_polls.push_back(key);  // First, so that a notification during the attempt clears it.
  charge(seconds);
  const bool success = attempt();
  if (success) forget_polls(cpu);
  return success;
}

std::uint64_t key_of(const void* handle) { return reinterpret_cast<std::uintptr_t>(handle); }

MPI_Status* status_at(MPI_Status* statuses, int index) {
  return statuses == MPI_STATUSES_IGNORE ? MPI_STATUS_IGNORE : statuses + index;
}

int notify_receiver(int result, int rank, MPI_Comm comm) {
  if (rank != MPI_PROC_NULL) notify(world_rank(comm, rank));
  forget_polls(own_cpu());
  return result;
}

}  // namespace

int own_rank() { return static_cast<int>(simgrid::s4u::this_actor::get_pid()) - 1; }

void charge(double seconds) { own_cpu().unpaid_seconds += seconds; }

void pay() {
  double& seconds = own_cpu().unpaid_seconds;
  if (seconds > shortest_sleep_seconds) {
    simgrid::s4u::this_actor::sleep_for(std::exchange(seconds, 0));
  }
}

void forgive() { own_cpu().unpaid_seconds = 0; }

void notify(int rank) {
  ++notifications;
  Cpu& cpu = cpus.at(rank + 1);
  forget_polls(cpu);
  cpu.notified = true;
  if (std::exchange(cpu.asleep, false)) cpu.alarm->release();
}

// A turn of a loop is taken to read no more than a few words for each rank of the node.
void poll_memory() {
  Cpu& cpu = own_cpu();
  if (++cpu.reads < 16 + 4 * ranks_per_node) return;
  sleep_until_notified(cpu);
  forget_polls(cpu);
}

}  // namespace simulation

using namespace simulation;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

int MPI_Isend(const void* data, int count, MPI_Datatype type, int rank, int tag, MPI_Comm comm,
              MPI_Request* request) {
  pay();
  return notify_receiver(PMPI_Isend(data, count, type, rank, tag, comm, request), rank, comm);
}

int MPI_Issend(const void* data, int count, MPI_Datatype type, int rank, int tag, MPI_Comm comm,
               MPI_Request* request) {
  pay();
  return notify_receiver(PMPI_Issend(data, count, type, rank, tag, comm, request), rank, comm);
}

int MPI_Send(const void* data, int count, MPI_Datatype type, int rank, int tag, MPI_Comm comm) {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Isend(data, count, type, rank, tag, comm, &request);
  return MPI_Wait(&request, MPI_STATUS_IGNORE);
}

int MPI_Irecv(void* data, int count, MPI_Datatype type, int rank, int tag, MPI_Comm comm,
              MPI_Request* request) {
  charge(receive_seconds);
  pay();
  forget_polls(own_cpu());
  return PMPI_Irecv(data, count, type, rank, tag, comm, request);
}

int MPI_Iprobe(int rank, int tag, MPI_Comm comm, int* found, MPI_Status* status) {
  *found = 0;
  poll_mpi(godwit::hash(godwit::hash(key_of(comm), rank), tag), probe_seconds, [&] {
    PMPI_Iprobe(rank, tag, comm, found, status);
    return *found != 0;
  });
  return MPI_SUCCESS;
}

int MPI_Probe(int rank, int tag, MPI_Comm comm, MPI_Status* status) {
  for (int found = 0; found == 0;) MPI_Iprobe(rank, tag, comm, &found, status);
  return MPI_SUCCESS;
}

int MPI_Test(MPI_Request* request, int* complete, MPI_Status* status) {
  if (*request == MPI_REQUEST_NULL) return PMPI_Test(request, complete, status);
  *complete = 0;
  poll_mpi(key_of(*request), test_seconds, [&] {
    PMPI_Test(request, complete, status);
    return *complete != 0;
  });
  if (*complete != 0 && continue_barrier(request)) *complete = 0;
  return MPI_SUCCESS;
}

// Like SMPI's, it frees the requests that are complete even if others are not.
int MPI_Testall(int count, MPI_Request* requests, int* complete, MPI_Status* statuses) {
  *complete = 1;
  for (int i = 0; i < count && *complete != 0; ++i) {
    if (requests[i] != MPI_REQUEST_NULL) MPI_Test(&requests[i], complete, status_at(statuses, i));
  }
  return MPI_SUCCESS;
}

int MPI_Testsome(int count, MPI_Request* requests, int* done, int* indices, MPI_Status* statuses) {
  *done = 0;
  poll_mpi(key_of(static_cast<const void*>(requests)), test_seconds, [&] {
    PMPI_Testsome(count, requests, done, indices, statuses);
    return *done != 0;
  });
  return MPI_SUCCESS;
}

// SMPI's waits for any of them, again and again, which takes the square of their number.
int MPI_Waitall(int count, MPI_Request* requests, MPI_Status* statuses) {
  pay();
  for (int i = 0; i < count; ++i) MPI_Wait(&requests[i], status_at(statuses, i));
  return MPI_SUCCESS;
}

int MPI_Wait(MPI_Request* request, MPI_Status* status) {
  pay();
  int result = PMPI_Wait(request, status);
  while (continue_barrier(request)) result = PMPI_Wait(request, status);
  forget_polls(own_cpu());
  return result;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
