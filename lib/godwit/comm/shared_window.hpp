#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "godwit/comm/communicator.hpp"

namespace godwit {

/// A counter or flag in shared memory. All that its writer stored before it is there for a reader
/// that sees its value.
class SharedWord {
 public:
  std::uint64_t load() const { return value_.load(std::memory_order_acquire); }
  void store(std::uint64_t value) { value_.store(value, std::memory_order_release); }

 private:
  static_assert(std::atomic<std::uint64_t>::is_always_lock_free);
  std::atomic<std::uint64_t> value_;
};

/// Words that different ranks write lie this far apart, since a CPU fetches cache lines in pairs.
inline constexpr std::size_t line_bytes = 128;

/// An MPI shared-memory window: each rank of a node has a segment, which all can read and write.
class SharedWindow {
 public:
  /// Collective over `comm`. The first `zeroed` bytes of each segment start as 0. All ranks throw
  /// `InputError` if MPI cannot make the window on some node.
  SharedWindow(const Communicator& comm, const Communicator& node, std::size_t bytes,
               std::size_t zeroed);
  SharedWindow(const SharedWindow&) = delete;
  SharedWindow& operator=(const SharedWindow&) = delete;
  ~SharedWindow();

  /// That of a rank of the node. It starts on a multiple of `line_bytes`.
  std::byte* segment(int rank) const { return segments_[rank]; }

  /// Collective over the node. Afterwards each rank sees all that the others wrote before.
  void synchronise() const;

  /// Returns once a word has reached a value.
  void wait_for(const SharedWord& word, std::uint64_t value) {
    while (word.load() < value) idle();
  }

  /// Call it in a loop that waits for a `SharedWord`. Now and then it lets MPI advance other
  /// messages, and yield the core if that is shared.
  void idle();

 private:
  Communicator node_;
  MPI_Win window_ = MPI_WIN_NULL;
  std::vector<std::byte*> segments_;
  unsigned idle_calls_ = 0;
};

/// Collective over `node`, a part of `comm`. The number that each rank of the node has in `comm`.
std::vector<int> ranks_of_node(const Communicator& comm, const Communicator& node);

}  // namespace godwit
