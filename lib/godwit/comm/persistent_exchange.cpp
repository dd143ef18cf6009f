#include "godwit/comm/persistent_exchange.hpp"

#include <algorithm>

namespace godwit {

PersistentExchange::PersistentExchange(const Communicator& comm, std::span<const std::byte> outbox,
                                       std::span<const Message> sends, std::span<std::byte> inbox,
                                       std::span<const Message> receives, std::int64_t piece_bytes)
    : comm_(comm.duplicate()) {
  // MPI_Startall may start requests in any order, so each piece of a message has its own tag.
  const auto add = [&](auto init, auto* buffer, const Message& message) {
    int tag = 0;
    for (std::int64_t at = 0; at < message.bytes; at += piece_bytes) {
      const auto piece = static_cast<int>(std::min(piece_bytes, message.bytes - at));
      init(buffer + message.offset + at, piece, MPI_BYTE, message.rank, tag++, comm_.get(),
           &requests_.emplace_back());
    }
  };
  for (const Message& message : receives) add(MPI_Recv_init, inbox.data(), message);
  for (const Message& message : sends) add(MPI_Send_init, outbox.data(), message);
}

PersistentExchange::~PersistentExchange() {
  for (MPI_Request& request : requests_) MPI_Request_free(&request);
}

void PersistentExchange::start() {
  // Open MPI refuses the null array of an empty vector here.
  if (!requests_.empty()) MPI_Startall(static_cast<int>(requests_.size()), requests_.data());
}

void PersistentExchange::finish() {
  MPI_Waitall(static_cast<int>(requests_.size()), requests_.data(), MPI_STATUSES_IGNORE);
}

}  // namespace godwit
