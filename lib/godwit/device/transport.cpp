#include "godwit/device/transport.hpp"

#include <string>

#include "godwit/comm/errors.hpp"

namespace godwit {

Transport agree_on_transport(const Communicator& comm, GpuAware setting,
                             const GpuSupport& support) {
  comm.agree<InputError>([&] {
    if (setting == GpuAware::on && support.answer == GpuSupport::no) {
      throw InputError("MPI cannot send from GPU memory on rank " + std::to_string(comm.rank()) +
                       ": " + support.reason + "; mend that, or set gpu_aware to auto");
    }
  });
  const bool direct = setting == GpuAware::on ||
                      (setting == GpuAware::automatic && support.answer == GpuSupport::yes);
  return comm.max<std::int64_t>(direct ? 0 : 1) == 0 ? Transport::direct : Transport::through_host;
}

Transport choose_transport(const Communicator& comm, GpuAware setting, Protocol::Memory memory) {
  if (!gpu_shapes) return agree_on_transport(comm, setting, {GpuSupport::yes, {}});
  if (memory == Protocol::Memory::host ||
      (memory == Protocol::Memory::on_request && setting == GpuAware::automatic)) {
    setting = GpuAware::off;
  }
  const bool ask = on_gpu && setting != GpuAware::off;
  return agree_on_transport(comm, setting, ask ? mpi_gpu_support() : GpuSupport{});
}

}  // namespace godwit
