#pragma once

#include "godwit/comm/exchange.hpp"

namespace godwit {

/// The point-to-point part of a round, which most protocols share. They differ in how a rank learns
/// what to receive. A message is any number of full pieces, then one shorter piece, perhaps empty.
/// Each message has a kind, which chooses the inbox that it goes to.
class PointToPoint {
 public:
  enum class Mode : std::uint8_t { standard, synchronous };

  /// Collective. It has communicators of its own.
  PointToPoint(const Communicator& comm, std::int64_t piece_bytes);

  /// For a protocol's barriers and reductions. They must not share a communicator with the probe
  /// for any source: Open MPI counts the tags of nonblocking collectives down, and UCX keeps 24
  /// bits of a tag, so after 2^24 rounds the probe would take a barrier's message for data.
  const Communicator& collectives() const { return collectives_; }
  const Traffic& traffic() const { return traffic_; }

  /// Starts a round, with an inbox for each kind of message.
  void open(std::span<Inbox* const> inboxes);

  void send(std::span<const std::byte> outbox, const Message& message, int kind, Mode mode);
  /// For a message that the protocol sends by itself: these count it, and wait for it with the
  /// rest.
  void count(const Message& message) { traffic_.count(message, comm_.rank()); }
  MPI_Request* new_send_request() { return &sending_.emplace_back(); }

  /// The round's sends are numbered in order. These give the next number, and test [first, last).
  std::size_t sends_started() const { return sending_.size(); }
  bool sends_complete(std::size_t first, std::size_t last);
  bool sends_complete() { return sends_complete(0, sends_started()); }

  /// Starts to receive a message of this round, if one has come.
  bool receive_any();
  /// Starts to receive a message that is known to have been sent.
  void receive_from(int rank, int kind);
  /// Starts to receive `bytes[rank]` from each rank for which that is not 0.
  void receive_known(std::span<const std::int64_t> bytes);
  /// Adds a message that has come by other means to an inbox, which must be in host memory.
  void put(int rank, int kind, std::span<const std::byte> message);

  /// Whether all the receives that have begun are complete.
  bool receives_complete();
  /// The bytes that were in an inbox when `receives_complete` was last true.
  std::int64_t arrived(int kind) const { return inboxes_[kind].arrived; }
  /// The bytes of an inbox that messages have taken, including those that are still arriving.
  std::int64_t taken(int kind) const { return inboxes_[kind].end; }
  /// Lets the next messages go to the start of the inboxes, unless more has come since then.
  bool empty_inboxes();

  /// Waits for the sends and the receives, and returns the messages that came.
  std::span<const Message> finish();

 private:
  struct Filling {
    Inbox* inbox;
    std::int64_t end = 0;  // of the receives that have begun
    std::int64_t arrived = 0;
  };

  int tag(int kind) const { return 2 * kind + parity_; }
  std::span<std::byte> take_room(int kind, std::int64_t bytes);
  void receive_piece(int rank, int kind, std::int64_t bytes);
  void receive_probed(MPI_Status status, int kind);
  void wait_for_receives();

  Communicator comm_;
  Communicator collectives_;
  std::int64_t piece_bytes_;
  /// Alternates between 0 and 1. A rank can be one round ahead of one that it sends to, but not
  /// two, because no protocol lets it complete a round that the other has not started.
  int parity_ = 0;
  std::vector<Filling> inboxes_;
  std::vector<MPI_Request> sending_;
  std::vector<MPI_Request> receiving_;
  std::vector<Message> received_;
  Traffic traffic_;
};

}  // namespace godwit
