#include "godwit/comm/persistent_exchange.hpp"

#include <algorithm>

namespace godwit {

PersistentExchange::PersistentExchange(const Communicator& comm, std::span<const std::byte> outbox,
                                       std::span<const Message> sends, std::span<std::byte> inbox,
                                       std::span<const Message> receives, bool in_host_memory,
                                       std::int64_t piece_bytes)
    : PersistentExchange(comm) {
  connect(outbox, sends, inbox, receives, in_host_memory, piece_bytes);
}

void PersistentExchange::connect(std::span<const std::byte> outbox, std::span<const Message> sends,
                                 std::span<std::byte> inbox, std::span<const Message> receives,
                                 bool in_host_memory, std::int64_t piece_bytes) {
  for (MPI_Request& request : requests_) MPI_Request_free(&request);
  requests_.clear();
  ends_.clear();
  // MPI_Startall may start requests in any order, so each piece of a message has its own tag.
  const auto add = [&](auto init, auto* buffer, const Message& message) {
    int tag = 0;
    // MPIs send up to about 4 KiB of host memory at once, and more only after a handshake, which
    // takes longer than a few such pieces.
    constexpr std::int64_t eager_bytes = 4000;
    const bool eager = in_host_memory && message.bytes <= 4 * eager_bytes;
    const std::int64_t most = eager ? std::min(eager_bytes, piece_bytes) : piece_bytes;
    for (std::int64_t at = 0; at < message.bytes; at += most) {
      const auto piece = static_cast<int>(std::min(most, message.bytes - at));
      init(buffer + message.offset + at, piece, MPI_BYTE, message.rank, tag++, comm_.get(),
           &requests_.emplace_back());
      ends_.push_back(message.offset + at + piece);
    }
  };
  for (const Message& message : receives) add(MPI_Recv_init, inbox.data(), message);
  receives_ = requests_.size();
  for (const Message& message : sends) add(MPI_Send_init, outbox.data(), message);
}

PersistentExchange::~PersistentExchange() {
  for (MPI_Request& request : requests_) MPI_Request_free(&request);
}

void PersistentExchange::start() {
  // Open MPI refuses the null array of an empty vector here.
  if (!requests_.empty()) MPI_Startall(static_cast<int>(requests_.size()), requests_.data());
}

void PersistentExchange::start(const std::function<void(std::int64_t end)>& make_ready) {
  if (receives_ > 0) MPI_Startall(static_cast<int>(receives_), requests_.data());
  for (std::size_t k = receives_; k < requests_.size(); ++k) {
    make_ready(ends_[k]);
    MPI_Start(&requests_[k]);
    progress();
  }
}

void PersistentExchange::finish(const std::function<void(std::int64_t end)>& use) {
  for (std::size_t k = 0; k < receives_; ++k) {
    MPI_Wait(&requests_[k], MPI_STATUS_IGNORE);
    use(ends_[k]);
  }
  finish();
}

void PersistentExchange::progress() {
  int complete = 0;
  MPI_Testall(static_cast<int>(requests_.size()), requests_.data(), &complete, MPI_STATUSES_IGNORE);
}

void PersistentExchange::finish() {
  if (requests_.empty()) return;
  MPI_Waitall(static_cast<int>(requests_.size()), requests_.data(), MPI_STATUSES_IGNORE);
}

}  // namespace godwit
