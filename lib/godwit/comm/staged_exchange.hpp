#pragma once

#include "godwit/comm/point_to_point.hpp"

namespace godwit {

/// For dense patterns. The ranks are split into at most k segments, and those again, until each is
/// one rank. At each of these log_k(P) stages, a rank hands what it holds for a segment to some
/// rank of that segment, so it sends about k messages in a stage and not P in all.
///
/// One reduction at the start of a round shows whether the messages are short or even enough for
/// each rank to use a fixed partner in each segment. If they are not, prefix sums of the volumes
/// choose the receivers so that all of a segment get the same load, as in HykSort (Sundar, Malhotra
/// and Biros, 2013). Either way a receiver knows when it has everything, and needs no barrier.
///
/// It repacks data on the way, so its buffers must be in host memory.
class StagedExchange final : public SparseExchange {
 public:
  StagedExchange(const Communicator& comm, const ExchangeOptions& options);

  Traffic traffic() const override { return traffic_; }

 private:
  /// What precedes the bytes of a fragment as it travels.
  struct Address {
    int origin;
    int destination;
    std::int64_t bytes;
  };

  /// Part of a message, or all of it. No stage reorders the fragments that go to one segment, so
  /// those of one message reach its destination one after another.
  struct Fragment {
    Address address;
    const std::byte* data;
  };

  /// The ranks that were one segment in the stage before. They are numbered from 0.
  struct Stage {
    const Communicator& comm() const { return messages.collectives(); }
    int length_of(int segment) const {
      return std::min(segment_length, comm().size() - segment * segment_length);
    }

    PointToPoint messages;
    int first;           // its first rank, in the whole job
    int segment_length;  // of all but the last, which may be shorter
    int segments;
  };

  std::span<const Message> complete(const Round& round) override;
  bool fixed_partners_suffice(std::span<const Message> sends) const;
  void group_by_segment(const Stage& stage);
  void send_to_fixed_partners(Stage& stage);
  void send_even_shares(Stage& stage);
  void sum_volumes(const Stage& stage);
  void append(int receiver, const Fragment& fragment);
  void post_sends(Stage& stage);
  void unpack(std::span<const Message> received);

  Communicator comm_;
  std::vector<Stage> stages_;
  std::vector<Fragment> held_;
  std::vector<std::vector<Fragment>> by_segment_;
  // Bytes by segment: those of the ranks before this one, those of all ranks, and working space.
  std::vector<std::int64_t> before_;
  std::vector<std::int64_t> totals_;
  std::vector<std::int64_t> partial_sums_;
  std::vector<std::byte> outbox_;  // It only grows; `messages_` says how much is in use.
  HostInbox<std::byte> inbox_;
  std::vector<Message> messages_;
  Traffic traffic_;
};

}  // namespace godwit
