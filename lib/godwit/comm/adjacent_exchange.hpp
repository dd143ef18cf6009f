#pragma once

#include <stdexcept>
#include <string>

#include "godwit/comm/streaming_exchange.hpp"

namespace godwit {

/// A message is for a rank that is not among the sender's partners.
class NotAPartner : public std::invalid_argument {
 public:
  explicit NotAPartner(int to)
      : std::invalid_argument("a message is for rank " + std::to_string(to) +
                              ", which is not a partner of this rank"),
        rank(to) {}

  int rank;
};

/// The exchange of most production codes. A rank knows its partners, always has a receive posted
/// for each, and sends each a message in every round, which may be empty. So a round takes one
/// latency, and a rank waits for none but its partners.
///
/// A message that is too long for the posted receive is announced by an empty one, and received by
/// its length. Short messages are copied to the inbox, which must be in host memory.
class AdjacentExchange final : public StreamingExchange {
 public:
  /// Collective. A rank's partners are those of `options.partners`, and those that name it.
  AdjacentExchange(const Communicator& comm, const ExchangeOptions& options);
  AdjacentExchange(const AdjacentExchange&) = delete;
  AdjacentExchange& operator=(const AdjacentExchange&) = delete;
  ~AdjacentExchange() override;

 private:
  void begin_round() override;
  /// Throws `NotAPartner`.
  void transmit(const Part& part) override;
  bool listen() override;

  void send_to(int rank, const Part& part, const Message* message);
  std::byte* buffer(std::size_t partner) const { return &buffers_[partner * buffer_bytes_]; }
  void post_receive(std::size_t partner, MPI_Request* request);

  Communicator comm_;
  std::vector<int> partners_;  // in ascending order, without this rank
  std::int64_t buffer_bytes_;
  std::unique_ptr<std::byte[]> buffers_;  // NOLINT(*-avoid-c-arrays): its pages stay untouched.
  // A partner's receive is in the first list until its last message of the round has come.
  std::vector<MPI_Request> this_round_;
  std::vector<MPI_Request> next_round_;
  std::size_t partners_to_hear_ = 0;
  std::vector<int> completed_;
  std::vector<MPI_Status> statuses_;
};

}  // namespace godwit
