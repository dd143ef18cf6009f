#pragma once

#include <vector>

#include "godwit/io/openpmd_reader.hpp"
#include "godwit/models/model.hpp"

namespace godwit {

/// The records that make up a whole state, in the order in which the digest takes them.
struct FileContents {
  std::vector<Species> species;
  std::vector<Mesh> meshes;
  h5::Shape grid{};  // [nz, ny, nx], or empty if only the file's meshes can tell
};

/// Collective. What a file must hold: the state of the model in its attribute `godwitConfig`, or
/// without one, that of the built-in model whose records it has. Throws `InputError` if it is not
/// a whole state of any model.
FileContents expected_contents(const Communicator& comm, const OpenPmdFile& file,
                               const std::vector<ModelEntry>& models);

}  // namespace godwit
