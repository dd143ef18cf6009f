#pragma once

#include <set>

#include "godwit/io/files.hpp"

namespace godwit {

/// The XDMF files beside a folder's snapshots, through which ParaView and VisIt see them as time
/// series: `meshes.xmf`, and one for each species.
class XdmfIndex {
 public:
  /// Indexes the snapshots that are there already.
  explicit XdmfIndex(fs::path folder);

  void add(const fs::path& snapshot);

 private:
  void append(const std::string& series, const std::string& grid);

  fs::path folder_;
  std::set<std::string> started_;
};

}  // namespace godwit
