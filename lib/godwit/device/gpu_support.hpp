// Whether the MPI library can send from and receive into GPU memory.
#pragma once

#include <cstdint>
#include <string>

namespace godwit {

struct GpuSupport {
  enum Answer : std::uint8_t { unknown, no, yes };

  Answer answer = unknown;
  std::string reason;  // why the answer is not yes
};

/// The answer for this rank's MPI and device. Kokkos must be running.
GpuSupport mpi_gpu_support();

}  // namespace godwit
