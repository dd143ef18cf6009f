// Collects the facts that gpu_support.cpp judges.
#include <link.h>
#include <mpi.h>
#include <unistd.h>

#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

#include <array>
#include <string_view>

#include "godwit/device/backend.hpp"
#include "godwit/device/gpu_support.hpp"

namespace godwit {
namespace {

GpuApi device_api() {
#if defined(KOKKOS_ENABLE_CUDA)
  return GpuApi::cuda;
#elif defined(KOKKOS_ENABLE_HIP)
  return GpuApi::hip;
#elif defined(KOKKOS_ENABLE_SYCL)
  const sycl::backend backend = Exec().sycl_queue().get_backend();
  if (backend == sycl::backend::ext_oneapi_cuda) return GpuApi::cuda;
  if (backend == sycl::backend::ext_oneapi_hip) return GpuApi::hip;
  return backend == sycl::backend::ext_oneapi_level_zero ? GpuApi::level_zero : GpuApi::other;
#else
  return GpuApi::other;
#endif
}

std::optional<bool> query_mpi([[maybe_unused]] GpuApi api) {
#ifdef OMPI_HAVE_MPI_EXT_CUDA
  if (api == GpuApi::cuda) return MPIX_Query_cuda_support() != 0;
#endif
#ifdef OMPI_HAVE_MPI_EXT_ROCM
  if (api == GpuApi::hip) return MPIX_Query_rocm_support() != 0;
#endif
  // Cray's and Intel's libraries have MPICH's header, but are judged by their own variables.
#if defined(MPIX_GPU_SUPPORT_CUDA) && !defined(CRAY_MPICH_VERSION) && !defined(I_MPI_VERSION)
  // MPICH's MPIX_Query_cuda_support fails an assertion in some releases (pmodels/mpich#5716).
  const auto supports = [](int gpu_type) {
    int supported = 0;
    MPIX_GPU_query_support(gpu_type, &supported);
    return supported != 0;
  };
  if (api == GpuApi::cuda) return supports(MPIX_GPU_SUPPORT_CUDA);
  if (api == GpuApi::level_zero) return supports(MPIX_GPU_SUPPORT_ZE);
#ifdef MPIX_GPU_SUPPORT_HIP
  if (api == GpuApi::hip) return supports(MPIX_GPU_SUPPORT_HIP);
#endif
#endif
  return std::nullopt;
}

/// Reads MPI_T's control variables. Each of Open MPI's components has one for its version, which
/// goes when MPI_Init passes the component over.
void read_open_mpi_variables(MpiFacts& facts) {
  int level = 0;
  MPI_Query_thread(&level);  // Some releases take MPI_T's thread level for MPI's own.
  if (MPI_T_init_thread(level, &level) != MPI_SUCCESS) return;
  int count = 0;
  MPI_T_cvar_get_num(&count);
  for (int index = 0; index < count; ++index) {
    std::array<char, 256> buffer{};
    int length = buffer.size();
    int no_description = 0;
    int unused = 0;
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_T_enum values = MPI_T_ENUM_NULL;
    if (MPI_T_cvar_get_info(index, buffer.data(), &length, &unused, &type, &values, nullptr,
                            &no_description, &unused, &unused) != MPI_SUCCESS) {
      continue;
    }
    const std::string name = buffer.data();
    constexpr std::string_view suffix = "_major_version";
    if (name.ends_with(suffix)) facts.components.emplace(name, 0, name.size() - suffix.size());
    MPI_T_cvar_handle handle = MPI_T_CVAR_HANDLE_NULL;
    if (name == "opal_cuda_support" &&
        MPI_T_cvar_handle_alloc(index, nullptr, &handle, &unused) == MPI_SUCCESS) {
      std::int64_t value = 0;  // It has room for a bool or an int, whichever the release writes.
      if (MPI_T_cvar_read(handle, &value) == MPI_SUCCESS) {
        facts.variables[name] = std::to_string(value != 0 ? 1 : 0);
      }
      MPI_T_cvar_handle_free(&handle);
    }
  }
  MPI_T_finalize();
}

/// A callback of `dl_iterate_phdr`. It drops the folder, and all from the first dot on.
int note_library(dl_phdr_info* library, std::size_t /*size*/, void* names) {
  std::string_view name = library->dlpi_name;
  name.remove_prefix(name.rfind('/') + 1);
  static_cast<std::set<std::string>*>(names)->emplace(name.substr(0, name.find('.')));
  return 0;
}

}  // namespace

MpiFacts collect_mpi_facts() {
  MpiFacts facts;
  facts.api = device_api();
#if (defined(KOKKOS_ENABLE_CUDA) && defined(KOKKOS_ENABLE_IMPL_CUDA_MALLOC_ASYNC)) || \
    (defined(KOKKOS_ENABLE_HIP) && defined(KOKKOS_ENABLE_IMPL_HIP_MALLOC_ASYNC))
  facts.async_allocator = true;
#endif
  facts.host_accessible =
      static_cast<bool>(Kokkos::SpaceAccessibility<Kokkos::HostSpace, DeviceSpace>::accessible);
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> version{};
  int length = 0;
  MPI_Get_library_version(version.data(), &length);
  facts.version = version.data();
  facts.query = query_mpi(facts.api);
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::size_t equals = text.find('=');
    facts.variables.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  dl_iterate_phdr(note_library, &facts.libraries);
  if (facts.version.starts_with("Open MPI")) read_open_mpi_variables(facts);
  return facts;
}

}  // namespace godwit
