#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <Kokkos_Core.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "godwit/comm/communicator.hpp"
#include "godwit/comm/errors.hpp"
#include "godwit/device/local_rank.hpp"

/// Kokkos's lifetime and its part of the command line. It starts only for commands that launch
/// kernels, so that the others work on a login node that has no GPU.
class KokkosSession {
 public:
  KokkosSession(int argc, char** argv) : kokkos_arguments_{argv[0]} {
    for (int i = 1; i < argc; ++i) {
      if (std::string_view(argv[i]).starts_with("--kokkos-")) {
        kokkos_arguments_.push_back(argv[i]);
      } else {
        other_arguments_.emplace_back(argv[i]);
      }
    }
  }

  KokkosSession(const KokkosSession&) = delete;
  KokkosSession& operator=(const KokkosSession&) = delete;

  ~KokkosSession() {
    if (Kokkos::is_initialized()) Kokkos::finalize();
  }

  const std::vector<std::string>& other_arguments() const { return other_arguments_; }

  /// Collective. Each rank of a node gets its own GPU, if there are enough.
  void start(const godwit::Communicator& world) {
    const godwit::ScopedLocalRank local_rank(world);
    int count = static_cast<int>(kokkos_arguments_.size());
    const std::string options =
        fmt::format("{}", fmt::join(kokkos_arguments_.begin() + 1, kokkos_arguments_.end(), " "));
    kokkos_arguments_.push_back(nullptr);
    godwit::naming<godwit::InputError>(
        "Kokkos did not start with the options [" + options + "]", [&] {
          world.agree<godwit::InputError>(
              [&] { Kokkos::initialize(count, kokkos_arguments_.data()); });
        });
    for (int i = 1; i < count && world.rank() == 0; ++i) {
      fmt::print(stderr, "godwit: warning: this Kokkos has no option {}\n", kokkos_arguments_[i]);
    }
  }

 private:
  std::vector<char*> kokkos_arguments_;
  std::vector<std::string> other_arguments_;
};
