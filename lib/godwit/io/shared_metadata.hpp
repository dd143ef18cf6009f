// HDF5 reads a file's groups and attributes in hundreds of small requests. If every rank did that,
// a large job would swamp its file system. HDF5's own remedy needs MPI-IO and the same calls on
// all ranks, which a damaged file can upset. So the first rank reads the metadata alone, and
// broadcasts the bytes; a small file driver then serves them to HDF5 from memory.
#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "godwit/io/hdf5.hpp"

namespace godwit::h5 {

/// Collective. Opens a file for reading. The first rank calls `rehearse` on it beforehand, and
/// whatever that reads, no rank reads again; its errors are ignored. All else is read by each rank
/// for itself. It throws only after its last message.
Handle open_with_shared_metadata(const Communicator& comm, const std::filesystem::path& path,
                                 const std::function<void(const Handle& file)>& rehearse);

/// Reads an object's attributes, and nothing of its values. It skips what is damaged.
void load_metadata(hid_t parent, const std::string& path);
/// The same for a group and everything in it.
void load_all_metadata(hid_t parent, const std::string& path);

}  // namespace godwit::h5
