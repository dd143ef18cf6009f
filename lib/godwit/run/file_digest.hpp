#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

#include "godwit/models/model.hpp"

namespace godwit {

/// Collective. The digest of the values in an openPMD file, as docs/specification.md defines it.
/// Each rank reads an even share in batches, without Kokkos. The file's `godwitDigest` is not read.
/// Throws `InputError` if the file cannot be read, or lacks a part of the state.
std::uint64_t digest_of_file(const Communicator& comm, const std::filesystem::path& path,
                             std::optional<std::int64_t> iteration,
                             const std::vector<ModelEntry>& models);

}  // namespace godwit
