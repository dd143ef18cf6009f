#pragma once

#include <Kokkos_Core.hpp>
#include <string>
#include <string_view>
#include <vector>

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

  /// Kokkos gives each rank of a node its own GPU, by the local rank that the launcher sets.
  void start() {
    int count = static_cast<int>(kokkos_arguments_.size());
    kokkos_arguments_.push_back(nullptr);
    Kokkos::initialize(count, kokkos_arguments_.data());
  }

 private:
  std::vector<char*> kokkos_arguments_;
  std::vector<std::string> other_arguments_;
};
