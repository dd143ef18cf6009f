// Whether the MPI library can send from and receive into GPU memory. No one query tells, so the
// facts are collected first and then judged by each library's rules.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

namespace godwit {

/// `yes` and `no` are given only on evidence: `gpu_aware: auto` acts on the first, and `on` is
/// refused on the second.
struct GpuSupport {
  enum Answer : std::uint8_t { unknown, no, yes };

  Answer answer = unknown;
  std::string reason;  // why the answer is not yes
};

/// The driver interface that the device's memory comes from. SYCL runs on any of them.
enum class GpuApi : std::uint8_t { other, cuda, hip, level_zero };

/// What a process can find out about its device memory and its MPI library.
struct MpiFacts {
  GpuApi api = GpuApi::other;
  bool async_allocator = false;  // Kokkos uses cudaMallocAsync or hipMallocAsync
  bool host_accessible = false;  // the host can read the device's memory too
  std::string version{};         // from MPI_Get_library_version
  std::optional<bool> query{};   // the answer of the library's MPIX query for `api`, if it has one
  std::map<std::string, std::string> variables{};  // of the environment, and "opal_cuda_support"
  std::set<std::string> components{};              // those that Open MPI uses, such as "pml_ucx"
  std::set<std::string> libraries{};               // those that are loaded, such as "libuct_cuda"
};

/// This process's facts. MPI and Kokkos must be running.
MpiFacts collect_mpi_facts();

GpuSupport judge_gpu_support(const MpiFacts& facts);

/// The judgement of this process's facts, which is made once.
const GpuSupport& mpi_gpu_support();

}  // namespace godwit
