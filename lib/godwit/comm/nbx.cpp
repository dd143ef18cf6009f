#include "godwit/comm/nbx.hpp"

#include <algorithm>

namespace godwit {
namespace {

bool all_complete(std::vector<MPI_Request>& requests) {
  int complete = 0;
  MPI_Testall(static_cast<int>(requests.size()), requests.data(), &complete, MPI_STATUSES_IGNORE);
  return complete != 0;
}

void wait_for(std::vector<MPI_Request>& requests) {
  MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
  requests.clear();
}

}  // namespace

Nbx::Nbx(const Communicator& comm, std::int64_t piece_bytes)
    : comm_(comm.duplicate()), piece_bytes_(piece_bytes) {
  sending_.reserve(usual_partners);
  receiving_.reserve(usual_partners);
  received_.reserve(usual_partners);
}

std::span<const Message> Nbx::exchange(std::span<const std::byte> outbox,
                                       std::span<const Message> sends, Inbox& inbox) {
  tag_ = 1 - tag_;
  sending_.clear();
  received_.clear();
  for (const Message& message : sends) {
    send(outbox.subspan(message.offset, message.bytes), message.rank);
  }

  MPI_Request barrier = MPI_REQUEST_NULL;
  for (int everyone_is_done = 0; everyone_is_done == 0;) {
    int arrived = 0;
    MPI_Status status;
    MPI_Iprobe(MPI_ANY_SOURCE, tag_, comm_.get(), &arrived, &status);
    if (arrived != 0) {
      receive(status, inbox);
    } else if (barrier != MPI_REQUEST_NULL) {
      MPI_Test(&barrier, &everyone_is_done, MPI_STATUS_IGNORE);
    } else if (all_complete(sending_)) {
      MPI_Ibarrier(comm_.get(), &barrier);
    }
  }
  wait_for(receiving_);
  return received_;
}

// A message is any number of full pieces and then one shorter piece, which may be empty.
void Nbx::send(std::span<const std::byte> bytes, int rank) {
  for (std::int64_t at = 0; at <= std::ssize(bytes); at += piece_bytes_) {
    const auto piece = static_cast<int>(std::min(piece_bytes_, std::ssize(bytes) - at));
    MPI_Issend(bytes.data() + at, piece, MPI_BYTE, rank, tag_, comm_.get(),
               &sending_.emplace_back());
  }
}

// Nothing else receives on this communicator, so each receive matches the piece just probed.
void Nbx::receive(MPI_Status status, Inbox& inbox) {
  const int rank = status.MPI_SOURCE;
  const std::int64_t begin =
      received_.empty() ? 0 : received_.back().offset + received_.back().bytes;
  std::int64_t end = begin;
  while (true) {
    int piece = 0;
    MPI_Get_count(&status, MPI_BYTE, &piece);
    if (end + piece > std::ssize(inbox.room())) {
      wait_for(receiving_);  // The inbox may move.
      inbox.grow(end + piece, end);
    }
    MPI_Irecv(inbox.room().data() + end, piece, MPI_BYTE, rank, tag_, comm_.get(),
              &receiving_.emplace_back());
    end += piece;
    if (piece < piece_bytes_) break;
    MPI_Probe(rank, tag_, comm_.get(), &status);
  }
  received_.push_back({rank, begin, end - begin});
}

}  // namespace godwit
