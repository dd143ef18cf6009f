#pragma once

#include <functional>

#include "godwit/config/node.hpp"
#include "godwit/io/hdf5.hpp"

namespace godwit {

/// Returns what calls `annotate`, if there is one, and then writes the group /parameters: each
/// value of a resolved config that bears on the result, as an attribute named by its dotted key. A
/// program that takes its steps from a file thus needs no YAML parser.
std::function<void(hid_t)> with_parameters(const Node& config, std::function<void(hid_t)> annotate);

/// Throws if the file has that group, and it does not match HDF5's checksums.
void require_intact_parameters(hid_t file);

}  // namespace godwit
