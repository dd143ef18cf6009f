#include "godwit/device/fence.hpp"

#include <atomic>

namespace godwit {
namespace {

std::atomic<std::int64_t> fences_of_default_instance = 0;

#if KOKKOS_VERSION >= 40100
bool same_instance(const Exec& a, const Exec& b) { return a == b; }
void fence_instance(const Exec& exec) { exec.fence("godwit"); }
#else
// Serial has one instance and nothing to wait for. Kokkos Tools are told, as later versions do.
bool same_instance(const Exec& /*a*/, const Exec& /*b*/) { return true; }
void fence_instance(const Exec& /*exec*/) {
  if (!gpu_shapes) return;
  std::uint64_t handle = 0;
  Kokkos::Tools::beginFence("godwit", 0, &handle);
  Kokkos::Tools::endFence(handle);
}
#endif

}  // namespace

void fence(const Exec& exec) {
  fence_instance(exec);
  if (gpu_shapes && same_instance(exec, Exec())) ++fences_of_default_instance;
}

void Launches::remember(const Exec& exec) {
  order_before(exec);
  exec_ = exec;
  fences_before_ = fences_of_default_instance;
}

void Launches::wait_on_device() {
  const Exec& exec = exec_.value();
  if (!same_instance(exec, Exec()) || fences_of_default_instance == fences_before_) fence(exec);
  exec_.reset();
}

void Launches::wait_unless_on(const Exec& exec) {
  if (!same_instance(exec_.value(), exec)) wait_on_device();
}

}  // namespace godwit
