#include "godwit/device/backend.hpp"

#include <array>
#include <cstdio>

namespace godwit {
namespace {

#if defined(KOKKOS_ENABLE_CUDA) || defined(KOKKOS_ENABLE_HIP)
/// From a `cudaDeviceProp` or a `hipDeviceProp_t`, whose members have the same names.
template <class Properties>
Device describe_device(const Properties& gpu) {
  std::array<char, 32> address{};
  std::snprintf(address.data(), address.size(), "%04x:%02x:%02x", gpu.pciDomainID, gpu.pciBusID,
                gpu.pciDeviceID);
  return {gpu.name, address.data(), address.data()};
}
#endif

#ifdef GODWIT_GPU
/// The parts of a partitioned GPU share a PCI address, and differ only in their UUID.
template <class Bytes>
std::string uuid_suffix(const Bytes& uuid) {
  std::string text;
  for (const auto byte : uuid) text += '-' + std::to_string(static_cast<unsigned char>(byte));
  return text;
}
#endif

}  // namespace

std::string backend_name() {
  return "Kokkos " + std::to_string(KOKKOS_VERSION / 10000) + '.' +
         std::to_string(KOKKOS_VERSION / 100 % 100) + '.' + std::to_string(KOKKOS_VERSION % 100) +
         ' ' + Exec::name();
}

Device this_device() {
#if defined(KOKKOS_ENABLE_CUDA)
  const cudaDeviceProp gpu = Exec().cuda_device_prop();
  Device device = describe_device(gpu);
  device.id += uuid_suffix(gpu.uuid.bytes);
  return device;
#elif defined(KOKKOS_ENABLE_HIP)
  Device device = describe_device(Exec().hip_device_prop());
  hipUUID uuid{};
  if (hipDeviceGetUuid(&uuid, Exec().hip_device()) == hipSuccess) {
    device.id += uuid_suffix(uuid.bytes);
  }
  return device;
#elif defined(KOKKOS_ENABLE_SYCL)
  namespace intel = sycl::ext::intel::info::device;
  const sycl::device gpu = Exec().sycl_queue().get_device();
  Device device{gpu.get_info<sycl::info::device::name>(), {}, {}};
  if (gpu.has(sycl::aspect::ext_intel_pci_address)) {
    device.id = device.address = gpu.get_info<intel::pci_address>();
  }
  if (gpu.has(sycl::aspect::ext_intel_device_info_uuid)) {
    device.id += uuid_suffix(gpu.get_info<intel::uuid>());
  }
  if (device.id.empty()) device.id = std::to_string(Kokkos::device_id());
  return device;
#else
  if (gpu_shapes) return {"CPU, with a GPU's kernel shapes", {}, {}};
  const int threads = cpu_threads();
  return {"CPU, " + std::to_string(threads) + (threads == 1 ? " thread a rank" : " threads a rank"),
          {},
          {}};
#endif
}

std::optional<DeviceMemory> device_memory_bytes() {
#if defined(KOKKOS_ENABLE_CUDA) || defined(KOKKOS_ENABLE_HIP)
  std::size_t free = 0;
  std::size_t total = 0;
#ifdef KOKKOS_ENABLE_CUDA
  if (cudaMemGetInfo(&free, &total) != cudaSuccess) return std::nullopt;
#else
  if (hipMemGetInfo(&free, &total) != hipSuccess) return std::nullopt;
#endif
  return DeviceMemory{static_cast<std::int64_t>(total), static_cast<std::int64_t>(free)};
#elif defined(KOKKOS_ENABLE_SYCL)
  const sycl::device gpu = Exec().sycl_queue().get_device();
  DeviceMemory memory{
      static_cast<std::int64_t>(gpu.get_info<sycl::info::device::global_mem_size>()), {}};
  if (gpu.has(sycl::aspect::ext_intel_free_memory)) {
    memory.free = gpu.get_info<sycl::ext::intel::info::device::free_memory>();
  }
  return memory;
#else
  return std::nullopt;
#endif
}

}  // namespace godwit
