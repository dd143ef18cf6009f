#pragma once

#include "godwit/comm/point_to_point.hpp"

namespace godwit {

/// A sparse exchange that needs no counts beforehand, so that a round may be sent in parts, each as
/// soon as it is ready, and what arrives may be used while the round goes on.
///
/// Such a round is `open`, any number of `send` of which the last says so, and `advance` until that
/// returns true. They wait only for a message that is known to be on its way. The whole rounds of a
/// `SparseExchange` are rounds of one part.
class StreamingExchange : public SparseExchange {
 public:
  static constexpr int most_kinds = 1024;

  /// A part that has been sent.
  struct Ticket {
    std::size_t first_send = 0;
    std::size_t last_send = 0;
  };

  /// Each kind of message has an inbox, in which its messages lie back to back. With `in_place`,
  /// a message that is in shared memory stays there instead.
  void open(std::span<Inbox* const> inboxes, bool in_place = false);

  /// Memory in which to pack a part so that its receivers read it without a copy; or none, if the
  /// protocol has no such room now. It serves for one `send`, up to the next last part.
  virtual std::span<std::byte> shared_outbox(std::int64_t /*bytes*/) { return {}; }

  /// Sends stretches of `outbox`, as `start` does. A rank may get a message from every part.
  Ticket send(std::span<const std::byte> outbox, std::span<const Message> sends, int kind,
              bool last);
  /// Whether the outbox of a part of the current round may be used again.
  bool delivered(const Ticket& part) {
    return messages_.sends_complete(part.first_send, part.last_send);
  }

  /// Lets the messages advance. Returns whether the round is over: all that was sent to this rank
  /// is here, and all its outboxes are free.
  bool advance();

  /// The bytes at the start of a kind's inbox that have wholly arrived.
  std::int64_t in_inbox(int kind) const { return messages_.arrived(kind); }
  /// The same, with the messages that have only begun to arrive.
  std::int64_t taken_in_inbox(int kind) const { return messages_.taken(kind); }
  /// Waits for the messages that have begun to arrive.
  void settle();
  /// Forgets what has arrived, so that the inboxes fill from their starts again. It returns false,
  /// and does nothing, while a message is on its way into one.
  bool empty_inboxes() { return messages_.empty_inboxes(); }

  /// The messages that have arrived in shared memory. Their senders cannot use that again until
  /// `release`, or the next round.
  struct SharedMessage {
    int kind;
    std::span<const std::byte> bytes;
  };
  std::span<const SharedMessage> in_shared_memory() const { return shared_messages_; }
  void release();

  Traffic traffic() const override { return messages_.traffic(); }

 protected:
  StreamingExchange(const Communicator& comm, const ExchangeOptions& options);

  struct Part {
    std::span<const std::byte> outbox;
    std::span<const Message> sends;  // in the order of their ranks
    int kind;
    bool last;
  };

  /// Whether this rank has sent its last part.
  bool closed() const { return state_ != State::sending; }
  /// Hands the caller a message that lies in shared memory until `release_shared`.
  void receive_shared(int rank, int kind, std::span<const std::byte> message);

  PointToPoint messages_;

 private:
  // A protocol implements these. None may wait.
  virtual void begin_round() {}
  virtual void transmit(const Part& part) = 0;
  /// Starts to receive what has come. Returns true once nothing more can come, and the protocol has
  /// nothing left to do in this round.
  virtual bool listen() = 0;
  virtual void release_shared() {}

  void post(const Round& round) final;
  void poll(const Round& /*round*/) final { advance(); }
  std::span<const Message> complete(const Round& round) final;

  enum class State : std::uint8_t { sending, listening, completing, over };
  State state_ = State::over;
  int kinds_ = 0;
  bool in_place_ = false;
  std::vector<Message> sorted_;
  std::vector<SharedMessage> shared_messages_;
};

}  // namespace godwit
