#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "godwit/comm/exchange.hpp"
#include "godwit/comm/shared_window.hpp"
#include "godwit/device/buffer.hpp"
#include "godwit/grid/halo_plan.hpp"
#include "godwit/grid/halo_rows.hpp"

namespace godwit {

/// The part of a CPU's halo exchange that stays within a node. One rank packs into a shared-memory
/// window and the other unpacks from there, so MPI neither matches nor copies a message.
///
/// A message's place is in the segment of the rank that owns its cells, whichever way it goes.
/// Exchanges take turns in two such places, since a rank may start the next exchange while its
/// neighbour still unpacks.
class HaloWindow {
 public:
  /// Collective. Takes the boxes of the ranks on this node out of the plan.
  HaloWindow(const Communicator& comm, HaloPlan& plan, const std::vector<FieldRows>& fields);

  /// The rows of each field, with their places in `buffer()`, and the messages that they make.
  struct Side {
    std::vector<Buffer<Row>> rows;
    std::vector<Message> messages;
  };
  Side ghosts;
  Side shared;

  /// An exchange is: pack into `next_buffer`, `signal`, `wait`, and unpack from `buffer`.
  std::byte* next_buffer() { return places_ + ++exchanges_ % 2 * place_bytes_; }
  void signal();
  void wait();
  std::byte* buffer() const { return places_ + exchanges_ % 2 * place_bytes_; }

 private:
  /// In a rank's segment, for each rank of the node.
  struct alignas(line_bytes) Notice {
    SharedWord exchanges;  // that the other rank has packed for
    std::int64_t offset;   // of the cells that the other rank has ghosts of
  };

  Notice& notice(int in_segment, int for_rank) const;

  Communicator node_;
  std::optional<SharedWindow> window_;
  std::vector<int> neighbours_;  // by their numbers in the node
  std::byte* places_ = nullptr;  // this rank's
  std::int64_t place_bytes_ = 0;
  std::uint64_t exchanges_ = 0;
};

}  // namespace godwit
