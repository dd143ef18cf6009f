// The decomposition, and the sparse exchange that both migration and the halo's set-up use.
#pragma once

#include <godwit/comm/exchange.hpp>
#include <godwit/domain/domain.hpp>
#include <map>
#include <stdexcept>

namespace port {

using namespace godwit;

/// Each rank owns a slab of whole cells, cut across the axis that has most of them.
struct Slabs {
  Slabs(const Domain& whole, const Communicator& comm) : domain(whole), ranks(comm.size()) {
    for (int d = 0; d < 2; ++d) axis = domain[d].cells > domain[axis].cells ? d : axis;
    const std::int64_t cells = domain[axis].cells;
    if (ranks > cells) throw std::runtime_error("there are more ranks than cells along any axis");
    block.lower[axis] = static_cast<int>(cells * comm.rank() / ranks);
    block.upper[axis] = static_cast<int>(cells * (comm.rank() + 1) / ranks);
  }

  int owner(const Int3& cell) const {
    return static_cast<int>(((cell[axis] + std::int64_t{1}) * ranks - 1) / domain[axis].cells);
  }

  Domain domain;
  int ranks;
  int axis = 2;
  Box block = domain.box();  // this rank's cells
};

/// Values by the rank that they go to, or came from.
template <class T>
using ByRank = std::map<int, std::vector<T>>;

/// Collective. Sends each list to its rank, and returns the lists that came.
template <class T>
ByRank<T> deliver(SparseExchange& exchange, const ByRank<T>& lists) {
  std::vector<T> outbox;
  std::vector<Message> sends;
  for (const auto& [rank, list] : lists) {
    sends.push_back({rank, total_bytes(sends), std::ssize(std::as_bytes(std::span(list)))});
    outbox.insert(outbox.end(), list.begin(), list.end());
  }
  HostInbox<T> inbox;
  ByRank<T> received;
  for (const Message& message : exchange.exchange(std::as_bytes(std::span(outbox)), sends, inbox)) {
    received[message.rank].assign(inbox.contents(message).begin(), inbox.contents(message).end());
  }
  return received;
}

}  // namespace port
