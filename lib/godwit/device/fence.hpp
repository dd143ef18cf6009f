// Waiting for the device. A wait leaves a GPU idle until the next launch, so a step has few.
#pragma once

#include <cstdint>
#include <optional>

#include "godwit/device/backend.hpp"

namespace godwit {

/// Waits for the kernels and copies that have been launched on an instance.
void fence(const Exec& exec = Exec());

/// Kernels or copies that may still be running. Waiting for them costs no fence if there has been
/// one since they were launched.
class Launches {
 public:
  /// Call it after the launches.
  void note(const Exec& exec) {
    if constexpr (gpu_shapes) remember(exec);
  }
  void wait() {
    if (exec_) wait_on_device();
  }
  /// Before a launch on `exec` that must come after them.
  void order_before(const Exec& exec) {
    if (exec_) wait_unless_on(exec);
  }

 private:
  void remember(const Exec& exec);
  void wait_on_device();
  void wait_unless_on(const Exec& exec);

  std::optional<Exec> exec_;
  std::int64_t fences_before_ = 0;
};

}  // namespace godwit
