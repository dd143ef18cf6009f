#pragma once

#include "godwit/comm/exchange.hpp"

namespace godwit {

/// The same messages between the same buffers, again and again, over persistent requests.
/// The buffers must outlive it, and belong to MPI between `start` and `finish`.
class PersistentExchange {
 public:
  /// Collective. At most one message goes to a rank, and one comes from it.
  PersistentExchange(const Communicator& comm, std::span<const std::byte> outbox,
                     std::span<const Message> sends, std::span<std::byte> inbox,
                     std::span<const Message> receives, bool in_host_memory = true,
                     std::int64_t piece_bytes = max_piece_bytes);
  /// Collective. It has no messages until `connect` is called.
  explicit PersistentExchange(const Communicator& comm) : comm_(comm.duplicate()) {}
  PersistentExchange(const PersistentExchange&) = delete;
  PersistentExchange& operator=(const PersistentExchange&) = delete;
  ~PersistentExchange();

  /// Replaces the messages, between two exchanges. It does not communicate.
  void connect(std::span<const std::byte> outbox, std::span<const Message> sends,
               std::span<std::byte> inbox, std::span<const Message> receives,
               bool in_host_memory = true, std::int64_t piece_bytes = max_piece_bytes);

  void start();
  /// Lets the messages advance, without waiting.
  void progress();
  void finish();

  /// The same piece by piece, for buffers that are copied from or to a device meanwhile. Before the
  /// outbox's bytes up to `end` are sent, `start` calls `make_ready(end)`. When the inbox's bytes
  /// up to `end` have come, `finish` calls `use(end)`. Messages must be listed in the buffers'
  /// order.
  void start(const std::function<void(std::int64_t end)>& make_ready);
  void finish(const std::function<void(std::int64_t end)>& use);

 private:
  Communicator comm_;
  std::vector<MPI_Request> requests_;  // the receives, then the sends
  std::vector<std::int64_t> ends_;     // of each request's piece, in its buffer
  std::size_t receives_ = 0;
};

}  // namespace godwit
