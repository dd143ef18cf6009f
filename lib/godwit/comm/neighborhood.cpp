#include "godwit/comm/neighborhood.hpp"

#include <algorithm>
#include <limits>
#include <stdexcept>
#include <utility>

namespace godwit {
namespace {

std::vector<int> with_those_who_name_us(SparseExchange& discovery, std::vector<int> ranks) {
  std::vector<Message> greetings;
  greetings.reserve(ranks.size());
  for (const int rank : ranks) greetings.push_back({rank, 0, 1});
  const std::byte greeting{};
  HostInbox<std::byte> inbox;
  for (const Message& message : discovery.exchange({&greeting, 1}, greetings, inbox)) {
    ranks.push_back(message.rank);
  }
  std::sort(ranks.begin(), ranks.end());
  ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
  return ranks;
}

int in_units(std::int64_t bytes, int unit) {
  if (bytes / unit > std::numeric_limits<int>::max()) {
    throw std::length_error("too much data for one neighbourhood collective");
  }
  return static_cast<int>(bytes / unit);
}

}  // namespace

Neighborhood::Neighborhood(const Communicator& comm, SparseExchange& discovery,
                           std::vector<int> named)
    : ranks_(with_those_who_name_us(discovery, std::move(named))),
      graph_(comm.graph(ranks_)),
      layout_(4 * ranks_.size() + 1) {}  // Never empty: Open MPI refuses a null array.

int Neighborhood::find(int rank) const {
  const auto at = std::lower_bound(ranks_.begin(), ranks_.end(), rank);
  return at != ranks_.end() && *at == rank ? static_cast<int>(at - ranks_.begin()) : -1;
}

void Neighborhood::swap_counts(std::span<const std::int64_t> out,
                               std::span<std::int64_t> in) const {
  MPI_Neighbor_alltoall(out.data(), ranks_.empty() ? 0 : 1, MPI_INT64_T, in.data(),
                        ranks_.empty() ? 0 : 1, MPI_INT64_T, graph_.get());
}

void Neighborhood::transfer(std::span<const std::byte> outbox, std::span<const Message> sends,
                            std::span<std::byte> inbox, std::span<const Message> receives,
                            int unit) {
  const std::size_t n = ranks_.size();
  for (std::size_t i = 0; i < n; ++i) {
    layout_[i] = in_units(sends[i].bytes, unit);
    layout_[n + i] = in_units(sends[i].offset, unit);
    layout_[2 * n + i] = in_units(receives[i].bytes, unit);
    layout_[3 * n + i] = in_units(receives[i].offset, unit);
  }
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_contiguous(unit, MPI_BYTE, &type);
  MPI_Type_commit(&type);
  MPI_Neighbor_alltoallv(outbox.data(), layout_.data(), &layout_[n], type, inbox.data(),
                         &layout_[2 * n], &layout_[3 * n], type, graph_.get());
  MPI_Type_free(&type);
}

}  // namespace godwit
