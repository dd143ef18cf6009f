#include "godwit/device/gpu_support.hpp"

#include <cstdio>
#include <sstream>
#include <utility>

namespace godwit {
namespace {

using enum GpuSupport::Answer;

/// Whichever of three names belongs to the device's API.
std::string by_api(const MpiFacts& facts, const char* cuda, const char* hip,
                   const char* level_zero) {
  if (facts.api == GpuApi::cuda) return cuda;
  return facts.api == GpuApi::hip ? hip : level_zero;
}

std::string api_name(const MpiFacts& facts) { return by_api(facts, "CUDA", "ROCm", "Level Zero"); }

std::string variable(const MpiFacts& facts, const std::string& name, const std::string& fallback) {
  const auto found = facts.variables.find(name);
  return found == facts.variables.end() || found->second.empty() ? fallback : found->second;
}

/// UCX takes GPU memory for host memory unless it has loaded its module for the GPU
/// (openucx/ucx#7845) and UCX_TLS allows that module's copy transport (openucx/ucx#3776).
GpuSupport judge_ucx(const MpiFacts& facts) {
  const std::string module = by_api(facts, "cuda", "rocm", "ze");
  const std::string transports = variable(facts, "UCX_TLS", "all");
  const bool excluding = transports.starts_with('^');
  bool listed = false;
  std::istringstream list(transports.substr(excluding ? 1 : 0));
  for (std::string name; std::getline(list, name, ',');) {
    if (name.starts_with('\\')) name.erase(0, 1);  // It marks a name as not being an alias.
    listed = listed || name == "all" || name == module || name == module + "_copy";
  }
  if (listed == excluding) return {no, "UCX_TLS leaves out " + module + "_copy"};
  if (facts.libraries.contains("libuct_" + module)) return {yes, {}};
  // A UCX that is linked statically shows none of its modules.
  return {facts.libraries.contains("libuct") ? no : unknown,
          "UCX has not loaded its module for " + api_name(facts)};
}

/// In Open MPI 4, only some byte transfer layers (BTLs) of ob1 take GPU memory, and others crash
/// (open-mpi/ompi#7064). Within a node, smcuda takes the place of vader.
GpuSupport judge_open_mpi_4_btls(const std::set<std::string>& components) {
  for (const std::string& name : components) {
    const bool safe = name == "btl_self" || name == "btl_smcuda" || name == "btl_tcp" ||
                      name == "btl_openib" ||
                      (name == "btl_vader" && components.contains("btl_smcuda"));
    if (name.starts_with("btl_") && !safe) {
      return {unknown, "Open MPI's " + name + " is not known to take GPU memory"};
    }
  }
  return {yes, {}};
}

/// The query covers Open MPI's own code, and not the point-to-point layer (PML) that carries the
/// messages. Before version 5 it says only how the library was built (open-mpi/ompi#7963).
GpuSupport judge_open_mpi(const MpiFacts& facts, int major_version) {
  const bool ucx = facts.components.contains("pml_ucx");
  const bool ob1 = facts.components.contains("pml_ob1");
  if (ucx && ob1) return {unknown, "Open MPI does not show which PML it uses"};
  if (GpuSupport support = ucx ? judge_ucx(facts) : GpuSupport{yes, {}}; support.answer != yes) {
    return support;
  }
  if (major_version >= 5 && !facts.query) {
    return {unknown, "Open MPI has no query for " + api_name(facts)};
  }
  // Another PML may take GPU memory without Open MPI's help, but not in every call
  // (open-mpi/ompi#9906).
  const GpuSupport::Answer without_help = ob1 ? no : unknown;
  if (!facts.query.value_or(false)) {
    return {without_help, "Open MPI's support for " + api_name(facts) + " is missing or inactive"};
  }
  if (major_version < 5) {
    const std::string enabled = variable(facts, "opal_cuda_support", "unreadable");
    if (enabled != "1") {
      return {enabled == "0" ? without_help : unknown,
              "Open MPI's opal_cuda_support is " + enabled};
    }
    if (ob1) return judge_open_mpi_4_btls(facts.components);
  }
  // From version 5 on, the layer for libfabric takes GPU memory too (open-mpi/ompi#8536). The
  // list of matching transport layers (MTLs) is of those in use only if the PML is cm.
  const bool ofi = facts.components.contains("pml_cm") && facts.components.contains("mtl_ofi") &&
                   !facts.components.contains("mtl_psm2");
  if (ucx || ob1 || (ofi && major_version >= 5)) return {yes, {}};
  return {unknown, "Open MPI's network layer is not known to take GPU memory"};
}

/// MPICH's query takes account of MPIR_CVAR_ENABLE_GPU (pmodels/mpich#4741), but not of UCX.
GpuSupport judge_mpich(const MpiFacts& facts) {
  std::string device;
  if (const std::size_t at = facts.version.find("Device:"); at != std::string::npos) {
    std::istringstream(facts.version.substr(at)) >> device >> device;
  }
  const bool ucx = device.starts_with("ch4:ucx");
  const bool ofi = device.starts_with("ch4:ofi");
  if (!facts.query) return {unknown, "this MPICH has no query for " + api_name(facts)};
  if (!*facts.query) {
    return {ofi || device.starts_with("ch3") ? no : unknown,
            "MPICH was built without " + api_name(facts) + ", or MPIR_CVAR_ENABLE_GPU is 0"};
  }
  if (ofi) return {yes, {}};
  if (!ucx) return {unknown, "MPICH's device " + device + " is not known to take GPU memory"};
  GpuSupport support = judge_ucx(facts);
  if (support.answer == no) support.answer = unknown;  // Within a node, MPICH may do without UCX.
  return support;
}

/// Cray MPICH 8 and later need MPICH_GPU_SUPPORT_ENABLED=1, and the GPU transport layer (GTL) for
/// the device linked into the program.
GpuSupport judge_cray_mpich(const MpiFacts& facts) {
  const std::string enabled = variable(facts, "MPICH_GPU_SUPPORT_ENABLED",
                                       variable(facts, "MPIR_CVAR_GPU_SUPPORT_ENABLED", "0"));
  if (enabled != "1") return {enabled == "0" ? no : unknown, "MPICH_GPU_SUPPORT_ENABLED is not 1"};
  const std::string gtl = "libmpi_gtl_" + by_api(facts, "cuda", "hsa", "ze");
  if (facts.libraries.contains(gtl)) return {yes, {}};
  return {unknown, "Cray MPICH's " + gtl + " is not among the shared libraries"};
}

/// See "GPU Support" in Intel MPI's developer reference. The variables have had their present
/// meanings since 2021.14 at the latest.
GpuSupport judge_intel_mpi(const MpiFacts& facts, std::pair<int, int> release) {
  if (facts.api == GpuApi::hip) return {no, "Intel MPI does not support AMD GPUs"};
  const std::string offload = variable(facts, "I_MPI_OFFLOAD", "0");
  if (offload != "1" && offload != "2") {
    return {offload == "0" ? no : unknown, "I_MPI_OFFLOAD is not 1"};
  }
  if (release < std::pair(2021, 14)) return {unknown, "Intel MPI is older than 2021.14"};
  const std::string wanted = facts.api == GpuApi::cuda ? "cuda" : "level_zero";
  const std::string mode = variable(facts, "I_MPI_OFFLOAD_MODE", "auto");
  // Left to itself, the library could choose the wrong API in a process that has both.
  const bool has_other_api =
      facts.libraries.contains(facts.api == GpuApi::cuda ? "libze_loader" : "libcuda");
  if (mode == wanted || (mode == "auto" && !has_other_api)) return {yes, {}};
  return {mode == "cuda" || mode == "level_zero" ? no : unknown,
          "I_MPI_OFFLOAD_MODE is not " + wanted};
}

GpuSupport judge_library(const MpiFacts& facts) {
  const char* version = facts.version.c_str();
  int major = 0;
  int minor = 0;
  if (std::sscanf(version, "Open MPI v%9d", &major) == 1) return judge_open_mpi(facts, major);
  if (std::sscanf(version, "Intel(R) MPI Library %9d.%9d", &major, &minor) >= 1) {
    return judge_intel_mpi(facts, {major, minor});
  }
  if (std::sscanf(version, "MPI VERSION : CRAY MPICH version %9d", &major) == 1 && major >= 8) {
    return judge_cray_mpich(facts);
  }
  if (facts.version.starts_with("MPICH Version:")) return judge_mpich(facts);
  return {unknown, "Godwit has no way to ask this MPI"};
}

}  // namespace

GpuSupport judge_gpu_support(const MpiFacts& facts) {
  if (facts.api == GpuApi::other) {
    return {unknown, "the device's memory is not from CUDA, ROCm or Level Zero"};
  }
  GpuSupport support = judge_library(facts);
  // Any MPI may be able to use such memory as host memory.
  if (support.answer == no && facts.host_accessible) support.answer = unknown;
  // Many MPIs fail to share such memory between processes (kokkos/kokkos#7353).
  if (support.answer == yes && facts.async_allocator) {
    return {unknown, "Kokkos was built with Kokkos_ENABLE_IMPL_" +
                         by_api(facts, "CUDA", "HIP", "SYCL") + "_MALLOC_ASYNC"};
  }
  // Slurm then hides a node's other GPUs from a rank, and CUDA's IPC fails (open-mpi/ompi#11949).
  if (support.answer == yes && facts.api == GpuApi::cuda &&
      facts.variables.contains("SLURM_GPUS_PER_TASK")) {
    return {unknown, "Slurm's --gpus-per-task may keep ranks from reaching each other's GPUs"};
  }
  return support;
}

const GpuSupport& mpi_gpu_support() {
  static const GpuSupport support = judge_gpu_support(collect_mpi_facts());
  return support;
}

}  // namespace godwit
