#include "godwit/comm/neighborhood.hpp"

#include <algorithm>
#include <utility>

namespace godwit {

std::vector<int> mutual_partners(SparseExchange& discovery, std::vector<int> ranks) {
  const auto tidy = [&] {
    std::sort(ranks.begin(), ranks.end());
    ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
  };
  tidy();
  std::vector<Message> greetings;
  greetings.reserve(ranks.size());
  for (const int rank : ranks) greetings.push_back({rank, 0, 1});
  const std::byte greeting{};
  HostInbox<std::byte> inbox;
  for (const Message& message : discovery.exchange({&greeting, 1}, greetings, inbox)) {
    ranks.push_back(message.rank);
  }
  tidy();
  return ranks;
}

Neighborhood::Neighborhood(const Communicator& comm, SparseExchange& discovery,
                           std::vector<int> named, std::int64_t piece_bytes)
    : ranks_(mutual_partners(discovery, std::move(named))),
      graph_(comm.graph(ranks_)),
      piece_bytes_(piece_bytes),
      out_(ranks_.size()),
      in_(ranks_.size()),
      types_(ranks_.size() + 1, MPI_BYTE) {}

int Neighborhood::find(int rank) const {
  const auto at = std::lower_bound(ranks_.begin(), ranks_.end(), rank);
  return at != ranks_.end() && *at == rank ? static_cast<int>(at - ranks_.begin()) : -1;
}

void Neighborhood::Layout::set_piece(std::span<const Message> messages, std::int64_t at,
                                     std::int64_t piece_bytes) {
  for (std::size_t i = 0; i < messages.size(); ++i) {
    counts[i] = static_cast<int>(std::clamp<std::int64_t>(messages[i].bytes - at, 0, piece_bytes));
    offsets[i] = counts[i] > 0 ? messages[i].offset + at : 0;
  }
}

std::span<const Message> Neighborhood::exchange(std::span<const std::byte> outbox,
                                                std::span<const Message> sends, Inbox& inbox,
                                                std::int64_t longest) {
  for (std::size_t i = 0; i < sends.size(); ++i) out_.bytes[i] = sends[i].bytes;
  MPI_Neighbor_alltoall(out_.bytes.data(), 1, MPI_INT64_T, in_.bytes.data(), 1, MPI_INT64_T,
                        graph_.get());
  received_.clear();
  for (std::size_t i = 0; i < ranks_.size(); ++i)
    received_.push_back({ranks_[i], total_bytes(received_), in_.bytes[i]});
  inbox.make_room(total_bytes(received_));

  // Only this form of the collective has offsets past 2 GiB.
  for (std::int64_t at = 0; at < longest; at += piece_bytes_) {
    out_.set_piece(sends, at, piece_bytes_);
    in_.set_piece(received_, at, piece_bytes_);
    MPI_Neighbor_alltoallw(outbox.data(), out_.counts.data(), out_.offsets.data(), types_.data(),
                           inbox.room().data(), in_.counts.data(), in_.offsets.data(),
                           types_.data(), graph_.get());
  }
  return received_;
}

}  // namespace godwit
