#include "godwit/device/gpu_support.hpp"

#include <mpi.h>

#include "godwit/device/backend.hpp"

#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

#if defined(MPICH_NUMVERSION) && MPICH_NUMVERSION >= 40100000
#define GODWIT_MPICH_QUERIES
#endif

namespace godwit {

namespace {

std::optional<bool> mpi_supports_gpu() {
#if defined(KOKKOS_ENABLE_IMPL_CUDA_MALLOC_ASYNC)
  return std::nullopt;  // MPI's answer does not cover memory from cudaMallocAsync.
#elif defined(KOKKOS_ENABLE_CUDA) && \
    (defined(OMPI_HAVE_MPI_EXT_CUDA) || defined(GODWIT_MPICH_QUERIES))
  return MPIX_Query_cuda_support() != 0;
#elif defined(KOKKOS_ENABLE_HIP) && defined(OMPI_HAVE_MPI_EXT_ROCM)
  return MPIX_Query_rocm_support() != 0;
#elif defined(KOKKOS_ENABLE_HIP) && defined(GODWIT_MPICH_QUERIES)
  return MPIX_Query_hip_support() != 0;
#elif defined(KOKKOS_ENABLE_SYCL) && defined(GODWIT_MPICH_QUERIES)
  return MPIX_Query_ze_support() != 0;
#else
  return std::nullopt;
#endif
}

}  // namespace

GpuSupport mpi_gpu_support() {
  const std::optional<bool> answer = mpi_supports_gpu();
  if (!answer) return {GpuSupport::unknown, "it cannot be asked"};
  return {*answer ? GpuSupport::yes : GpuSupport::no, "its query says so"};
}

}  // namespace godwit
