#pragma once

#include <cstdint>
#include <string>

#include "godwit/run/problem.hpp"

namespace godwit {

/// About how many bytes a rank needs for its block, apart from the program itself.
struct Footprint {
  Footprint(const Model& model, const Schema& schema, const Box& block);

  double total() const { return particles + grid; }

  double particles = 0;
  double grid = 0;
};

/// Collective. Throws an `InputError` that starts with `cause` if the ranks of a node need more
/// bytes together than it has.
void require_memory(const Communicator& comm, const std::string& cause, double bytes);

/// This machine's memory, and the most of it that this process has held.
double physical_memory_bytes();
std::int64_t peak_memory_bytes();

/// Such as "1.5 GB".
std::string format_bytes(double bytes);

}  // namespace godwit
