// What a snapshot holds beside the state, for readers that expect openPMD's usual records. No
// digest or restart depends on it.
#pragma once

#include <string>
#include <vector>

#include "godwit/grid/field.hpp"

namespace godwit {

/// A record of a species that is a constant, or one of its attributes times a constant.
struct DerivedRecord {
  std::string name;
  Dimension dimension{};
  double factor = 1;
  std::string attribute{};  // none for a constant
  double unit = 1;          // openPMD's `unitSI`
};

struct DerivedMesh : Mesh {
  double steps_ahead = 0;  // of the positions, in time
};

struct Derived {
  std::vector<std::vector<DerivedRecord>> records;  // of each species, or empty
  std::vector<DerivedMesh> meshes;                  // written only on request
};

/// The attribute that marks such a record in a file.
inline constexpr const char* derived_mark = "godwitDerived";

}  // namespace godwit
