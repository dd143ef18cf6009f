// What the tests share. Under MPI they use CHECK and not REQUIRE, so that a rank that finds a fault
// still takes part in the next collective call.
#pragma once

#include <cstdlib>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "catch.hpp"
#include "godwit/run/simulation.hpp"

namespace godwit::test {

inline Communicator world() { return Communicator(MPI_COMM_WORLD); }

/// `auto`, or `on` if GODWIT_TEST_DIRECT is set: that gives MPI the memory of a device which the
/// host can read, such as SYCL's on a CPU.
inline GpuAware usual_gpu_aware() {
  return std::getenv("GODWIT_TEST_DIRECT") != nullptr ? GpuAware::on : GpuAware::automatic;
}

template <class T>
std::vector<std::remove_const_t<T>> to_host(std::span<T> device) {
  std::vector<std::remove_const_t<T>> host(device.size());
  copy_async<Kokkos::HostSpace, DeviceSpace>(host.data(), device.data(), std::ssize(host));
  fence();
  return host;
}

template <class T>
void to_device(std::span<T> device, const std::vector<T>& host) {
  copy_async<DeviceSpace, Kokkos::HostSpace>(device.data(), host.data(), std::ssize(host));
  fence();
}

/// Every rank's values, in the order of the ranks.
template <class T>
std::vector<T> all_gather(const Communicator& comm, const std::vector<T>& mine) {
  const auto bytes = static_cast<int>(mine.size() * sizeof(T));
  std::vector<int> counts(comm.size());
  MPI_Allgather(&bytes, 1, MPI_INT, counts.data(), 1, MPI_INT, comm.get());
  std::vector<int> offsets{0};
  for (const int count : counts) offsets.push_back(offsets.back() + count);
  std::vector<T> all(offsets.back() / sizeof(T));
  MPI_Allgatherv(mine.data(), bytes, MPI_BYTE, all.data(), counts.data(), offsets.data(), MPI_BYTE,
                 comm.get());
  return all;
}

/// A particle of a species with a velocity and one more attribute, on the host.
struct Particle {
  Real3 x;
  std::uint64_t id;
  Real3 v;
  double extra;

  bool operator==(const Particle&) const = default;
};

std::vector<Particle> on_host(const Particles& particles);
/// Those of all ranks, by id.
std::vector<Particle> gather(const Communicator& comm, const Particles& particles);

Domain make_domain(const Int3& cells, const Real3& lower, const Real3& upper,
                   const std::array<Boundary, 3>& boundary = {});

/// This rank's block in a grid of 6 x 6 x 4 cells. From five ranks on they form a pinwheel, which
/// no plane separates, and any further ranks have no cells. They are not in the order of the ranks.
Box uneven_block(const Communicator& comm);

/// The rank whose block has a cell.
int owner_of(const Decomposition& blocks, const Int3& cell);

Problem problem_from(const std::string& yaml, const std::vector<std::string>& overrides = {},
                     int ranks = 1);

/// The message of the `InputError` that a config gets, or "accepted".
std::string refusal(const std::string& yaml, const std::vector<std::string>& overrides = {},
                    int ranks = 1);

/// A simulation on all ranks, at step 0 or run to its end.
std::unique_ptr<Simulation> start(const std::string& yaml,
                                  const std::vector<std::string>& overrides = {});
std::unique_ptr<Simulation> simulate(const std::string& yaml,
                                     const std::vector<std::string>& overrides = {});

/// The names of the checks that fail, joined by spaces.
std::string failed_checks(const Simulation& simulation);

inline bool contains(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

/// Matches an error that has this in its message, under Catch2 2 and 3.
inline auto says(const std::string& part) {
  return Catch::Matchers::Predicate<std::string>(
      [part](const std::string& message) { return contains(message, part); }, "says " + part);
}

}  // namespace godwit::test
