#pragma once

#include <optional>
#include <string>

#include "godwit/comm/communicator.hpp"

namespace godwit {

/// While it lives, `Kokkos::initialize` deals a node's GPUs out to its ranks under any launcher.
///
/// Kokkos takes the GPU whose number is the local rank, modulo the number that it can see. It looks
/// for that rank in the variables of a few launchers, so it finds none under Flux or PALS, or a
/// stale one from the enclosing Slurm job. This class sets the variable that Kokkos reads first.
/// Kokkos's own options, such as --kokkos-device-id and KOKKOS_VISIBLE_DEVICES, keep their effect.
class ScopedLocalRank {
 public:
  /// Collective. The local rank counts the ranks of this node that see the same GPUs.
  explicit ScopedLocalRank(const Communicator& comm);
  ScopedLocalRank(const ScopedLocalRank&) = delete;
  ScopedLocalRank& operator=(const ScopedLocalRank&) = delete;
  ~ScopedLocalRank();

 private:
  std::optional<std::string> launchers_value_;
};

}  // namespace godwit
