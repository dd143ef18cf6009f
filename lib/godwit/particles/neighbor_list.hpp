#pragma once

#include <cstdint>
#include <limits>

#include "godwit/particles/cell_list.hpp"

namespace godwit {

/// Neighbour lists as kernels see them.
struct Neighbors {
  /// The lists of so many particles are interleaved, so that a GPU's warp reads adjacent words.
  static constexpr int interleaved = gpu_shapes ? 32 : 1;

  KOKKOS_FORCEINLINE_FUNCTION int count(std::int64_t i) const { return counts[i]; }
  /// The index of a particle's neighbour number `k`.
  KOKKOS_FORCEINLINE_FUNCTION int& operator()(std::int64_t i, int k) const {
    return entries[starts[i / interleaved] + std::int64_t{k} * interleaved + i % interleaved];
  }

  int* counts;
  bool* has_ghosts;  // for each particle: whether any of its neighbours is a ghost
  std::int64_t* starts;
  int* entries;
};

/// Full neighbour lists on the device: for each own particle, all others within a distance, ghosts
/// included, in no fixed order. There is no fixed capacity, and the memory is in proportion to the
/// particles and their neighbours.
class NeighborList {
 public:
  /// Particles may lie outside `block`, but the search is fast only within `distance` of it. Throws
  /// `std::invalid_argument` unless the distance is positive and finite.
  NeighborList(const BlockBounds& block, double distance);

  /// The positions are those of `count` own particles, and then of `ghosts` more. The result is
  /// valid until the next build, which waits for its kernels. A list is cut off at `longest`
  /// neighbours, for a caller to whom so many mean an error.
  Neighbors build(const Exec& exec, std::int64_t count, std::int64_t ghosts,
                  const PositionList& positions, int longest = std::numeric_limits<int>::max());

 private:
  double distance_;
  CellList cells_;
  Buffer<int> counts_{"counts of neighbours"};
  Buffer<bool> has_ghosts_{"marks of ghost neighbours"};
  Buffer<std::int64_t> starts_{"starts of neighbour lists"};
  Buffer<int> entries_{"neighbour lists"};
  Buffer<std::int64_t, PinnedSpace> length_{"length of neighbour lists", 1};
};

}  // namespace godwit
