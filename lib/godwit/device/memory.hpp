#pragma once

#include <cstdint>
#include <string>

#include "godwit/comm/communicator.hpp"

namespace godwit {

/// Collective. Throws an `InputError` that starts with `cause` if the ranks of a node need more
/// bytes of host memory together than it has.
void require_memory(const Communicator& comm, const std::string& cause, double bytes);

/// This machine's memory, and the most of it that this process has held.
double physical_memory_bytes();
std::int64_t peak_memory_bytes();

/// Such as "1.5 GB".
std::string format_bytes(double bytes);

}  // namespace godwit
