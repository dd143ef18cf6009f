#pragma once

#include <string>

namespace godwit {

/// What the program was built from, and with.
struct BuildInfo {
  std::string version;
  std::string commit;
  std::string compiler;
  std::string flags;
  std::string kokkos;
  std::string mpi;
};

BuildInfo build_info();

}  // namespace godwit
