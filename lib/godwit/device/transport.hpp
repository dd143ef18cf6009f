#pragma once

#include <cstdint>

#include "godwit/comm/exchange.hpp"
#include "godwit/device/backend.hpp"
#include "godwit/device/gpu_support.hpp"

namespace godwit {

/// When MPI is given device memory: if it is known to take that, unless it is known not to, or
/// never. `off` copies on a CPU too, so that the path can be tested anywhere.
enum class GpuAware : std::uint8_t { automatic, on, off };

/// How data gets from kernels to MPI: where it lies, or through a copy in pinned host memory.
enum class Transport : std::uint8_t { direct, through_host };

/// What the host needs in order to read a kernel's results itself.
inline constexpr Transport host_transport =
    gpu_shapes ? Transport::through_host : Transport::direct;

/// Collective. The one transport of all ranks, which is direct only if it can be on each. If `on`
/// meets an MPI that cannot take device memory on any rank, all throw the same `InputError`.
Transport agree_on_transport(const Communicator& comm, GpuAware setting, const GpuSupport& support);

/// Collective. The same for this build and this MPI, and for buffers that may be in such
/// `memory`. Kokkos must be running.
Transport choose_transport(const Communicator& comm, GpuAware setting,
                           Protocol::Memory memory = Protocol::Memory::device);

}  // namespace godwit
