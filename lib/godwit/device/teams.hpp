// Loops in which a team of a GPU's threads shares a stretch of items, and some scratch memory. A
// team sums or counts there first, so that few atomic operations reach the device's main memory.
#pragma once

#include <cstddef>
#include <cstdint>

#include "godwit/device/loops.hpp"

namespace godwit {

using TeamPolicy = Kokkos::TeamPolicy<Exec, AsArguments>;

/// The most items that a team takes.
inline constexpr int longest_stretch = 2048;

/// A team, with its items [first, first + length). All its threads make each of these calls.
struct Team {
  /// Uninitialised scratch memory.
  template <class T>
  KOKKOS_FORCEINLINE_FUNCTION T* scratch(int count) const {
    return static_cast<T*>(member->team_shmem().get_shmem((count * sizeof(T) + 7) / 8 * 8));
  }

  /// Shares the calls `body(k)`, for k in [0, count), among the threads, and waits for all.
  template <class Body>
  KOKKOS_FORCEINLINE_FUNCTION void share(int count, const Body& body) const {
    for (int k = member->team_rank(); k < count; k += member->team_size()) body(k);
    member->team_barrier();
  }

  const TeamPolicy::member_type* member;
  std::int64_t first;
  int length;
};

/// Calls `body(team)` for stretches of [begin, end), each with so many bytes of scratch memory.
template <class Body>
void for_each_team(const Exec& exec, Label label, std::int64_t begin, std::int64_t end, int stretch,
                   std::size_t scratch_bytes, const Body& body) {
  if (begin >= end) return;
  const auto teams = static_cast<int>((end - begin + stretch - 1) / stretch);
  constexpr std::size_t padding = 64;  // for the rounding of each array
  Kokkos::parallel_for(
      label.str(),
      TeamPolicy(exec, teams, Kokkos::AUTO)
          .set_scratch_size(0, Kokkos::PerTeam(static_cast<int>(scratch_bytes + padding))),
      KOKKOS_LAMBDA(const TeamPolicy::member_type& member) {
        const std::int64_t first = begin + std::int64_t{member.league_rank()} * stretch;
        body(Team{&member, first, end - first < stretch ? static_cast<int>(end - first) : stretch});
      });
}

}  // namespace godwit
