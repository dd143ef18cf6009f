#pragma once

#include <filesystem>
#include <string>

#include "godwit/comm/communicator.hpp"

namespace godwit {

struct Comparison {
  bool same;
  std::string text;  // a line for each record
};

/// Collective. Compares two openPMD files by particle id and by cell. A record differs if its
/// largest difference is more than `tolerance` times its largest magnitude. Throws `InputError` for
/// a file that cannot be read.
Comparison compare_files(const Communicator& comm, const std::filesystem::path& a,
                         const std::filesystem::path& b, double tolerance);

}  // namespace godwit
