#pragma once

#include <array>

#include "godwit/comm/shared_window.hpp"
#include "godwit/comm/streaming_exchange.hpp"

namespace godwit {

/// A sparse exchange among the ranks of each node, through a shared-memory window.
///
/// A rank's segment has a few outboxes, and a queue of notes from each other rank of the node. A
/// note says where in its sender's outboxes a message lies, and the receiver reads it there. A part
/// that finds no room in the window goes by MPI, and its notes say that. Every rank ends a round
/// with a note to each of the others.
class WindowExchange : public StreamingExchange {
 public:
  /// Collective. All messages must be for ranks of the sender's node.
  WindowExchange(const Communicator& comm, const ExchangeOptions& options);

  std::span<std::byte> shared_outbox(std::int64_t bytes) override;

 protected:
  void begin_round() override;
  void transmit(const Part& part) override;
  bool listen() override;

  const Communicator& node() const { return node_; }
  /// A rank's number within this node, or -1.
  int local_rank(int rank) const;

 private:
  static constexpr int outboxes = 4;
  static constexpr int queue_length = 8;

  struct Note;

  /// One rank's notes to another, in the receiver's segment.
  struct Queue {
    alignas(line_bytes) std::array<SharedWord, queue_length> notes;
    // How many of them the receiver has read, and for how many it no longer needs the message.
    alignas(line_bytes) SharedWord read;
    SharedWord released;
  };

  /// This rank's dealings with one rank of the node. The numbers count notes.
  struct Peer {
    Queue* out = nullptr;
    Queue* in = nullptr;
    std::uint64_t written = 0;
    std::uint64_t known_read = 0;          // as last seen in `out`
    std::uint64_t known_released = 0;      // likewise
    std::vector<std::uint64_t> backlog{};  // notes for which `out` has no room yet
    std::uint64_t read = 0;
    std::uint64_t released = 0;
    bool has_closed = false;  // its part in this round
  };

  /// An outbox is free once each reader has released that many notes.
  struct Outbox {
    bool being_packed = false;
    std::vector<std::pair<int, std::uint64_t>> readers;
  };

  void release_shared() override;
  std::byte* first_outbox(int local) const;
  bool is_free(Outbox& outbox);
  static void write_backlog(Peer& peer);
  bool read_notes(int local);

  Communicator node_;
  std::vector<int> ranks_;  // of the node, in ascending order
  std::int64_t outbox_bytes_;
  SharedWindow window_;
  std::vector<Peer> peers_;
  std::array<Outbox, outboxes> outboxes_;
  int next_outbox_ = 0;
};

}  // namespace godwit
