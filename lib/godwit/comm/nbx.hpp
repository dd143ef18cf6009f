#pragma once

#include "godwit/comm/exchange.hpp"

namespace godwit {

/// The nonblocking consensus exchange of Hoefler, Siebert and Lumsdaine (2010).
///
/// A synchronous send completes only when it has been matched. Each rank receives whatever comes,
/// and enters a nonblocking barrier once its own sends are complete. When the barrier completes,
/// every message of every rank has been matched. A round costs a rank its own messages and a
/// barrier of O(log P).
class Nbx final : public SparseExchange {
 public:
  explicit Nbx(const Communicator& comm, std::int64_t piece_bytes = max_piece_bytes);

  std::span<const Message> exchange(std::span<const std::byte> outbox,
                                    std::span<const Message> sends, Inbox& inbox) override;

 private:
  void send(std::span<const std::byte> bytes, int rank);
  void receive(MPI_Status status, Inbox& inbox);

  Communicator comm_;
  std::int64_t piece_bytes_;
  /// Alternates between 0 and 1. A rank can be one round ahead of another, because they see the
  /// barrier complete at different times, but not two, because the next barrier needs them both.
  int tag_ = 0;
  std::vector<MPI_Request> sending_;
  std::vector<MPI_Request> receiving_;
  std::vector<Message> received_;
};

}  // namespace godwit
