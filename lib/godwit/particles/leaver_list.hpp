#pragma once

#include <cstdint>

#include "godwit/device/mirrored_buffer.hpp"
#include "godwit/device/strided_array.hpp"
#include "godwit/device/teams.hpp"
#include "godwit/domain/domain.hpp"

namespace godwit {

/// Applies the boundary to a position, and returns whether it is then outside the block.
/// `reverse(axis)` is called for each axis along which a wall has turned the particle back.
template <class Reverse>
KOKKOS_FORCEINLINE_FUNCTION bool leaves_block(const Domain& domain, const BlockBounds& block,
                                              Real3& x, const Reverse& reverse) {
  if (block.contains(x)) return false;
  for_each_axis([&](int d) {
    if (domain[d].apply_boundary(x[d]) < 0) reverse(d);
  });
  return !block.contains(x);
}

/// The list on which a kernel writes the indices of the particles that have left the block.
class LeaverList {
 public:
  /// The kernel's side.
  struct Writer {
    /// Lists the particles [first, first + length).
    KOKKOS_FORCEINLINE_FUNCTION void add(std::int64_t first, std::int64_t length = 1) const {
      const std::int64_t at = fetch_add(*count, length);
      for (std::int64_t k = 0; k < length; ++k) indices[at + k] = first + k;
    }

    /// Lists each particle of a team's stretch for which `leaves(i)`. The team gathers them in its
    /// scratch memory, and takes their room in the list with one atomic addition.
    template <class Leaves>
    KOKKOS_FORCEINLINE_FUNCTION void add_by_team(const Team& team, const Leaves& leaves) const {
      std::int64_t& at = *team.scratch<std::int64_t>(1);
      int& found = *team.scratch<int>(1);
      auto* const offsets = team.scratch<std::uint16_t>(team.length);
      team.share(1, [&](int) { found = 0; });
      team.share(team.length, [&](int k) {
        if (leaves(team.first + k)) offsets[fetch_add(found, 1)] = static_cast<std::uint16_t>(k);
      });
      team.share(1, [&](int) { at = found > 0 ? fetch_add<std::int64_t>(*count, found) : 0; });
      team.share(found, [&](int k) { indices[at + k] = team.first + offsets[k]; });
    }
    static constexpr std::size_t scratch_bytes = longest_stretch * sizeof(std::uint16_t) + 16;

    std::int64_t* indices;
    std::int64_t* count;
  };

  /// Empties the list, and gives it room for all of `particles`. A CPU takes no memory for the part
  /// that is not written.
  void open(const Exec& exec, std::int64_t particles) {
    ++generation_;
    trim(particles);
    // Less to spare than `reserve` leaves, since a GPU's memory is taken whether it is used or not.
    if (particles >= indices_.size()) {
      indices_.shrink();
      indices_ = Buffer<std::int64_t>("list of leavers", particles + particles / 8 + 4096);
    }
    if (!std::exchange(known_empty_, false)) {
      count_.mirror()[0] = 0;
      count_.to_device(0, 1, exec);
    }
  }

  Writer writer() const { return {indices_.span().data(), count_.device().data()}; }

  /// Call it after a kernel that has written to the list.
  void start_reading(const Exec& exec) {
    count_.start_to_mirror(0, 1, exec);
    writing_.note(exec);
    known_empty_ = false;
  }

  /// Waits for that kernel. The result is valid until the list is opened again.
  IntegerList read() {
    writing_.wait();
    known_empty_ = count_.mirror()[0] == 0;
    return {indices_.span().data(), count_.mirror()[0], &generation_};
  }

  /// Frees the room if it is much more than so many particles need.
  void trim(std::int64_t particles) {
    if (indices_.size() > 4 * particles + harmless_bytes / word_bytes) indices_.shrink();
  }

 private:
  Buffer<std::int64_t> indices_{"list of leavers"};
  MirroredBuffer<std::int64_t> count_{"count of leavers", host_transport, 1};
  Launches writing_;
  bool known_empty_ = false;
  std::uint64_t generation_ = 0;
};

}  // namespace godwit
