#include "godwit/comm/node_exchange.hpp"

namespace godwit {

NodeExchange::NodeExchange(const Communicator& comm, const ExchangeOptions& options)
    : WindowExchange(comm, options) {
  if (node().size() < comm.size()) relay_.emplace(comm, node(), options);
  local_sends_.reserve(node().size());
}

Traffic NodeExchange::traffic() const {
  const Traffic near = WindowExchange::traffic();
  const Traffic far = relay_ ? relay_->traffic() : Traffic{};
  return {near.messages + far.messages, near.bytes + far.bytes};
}

void NodeExchange::transmit(const Part& part) {
  local_sends_.clear();
  for (const Message& message : part.sends) {
    if (relay_ && local_rank(message.rank) < 0) {
      relay_->add(message.rank, part.kind, part.outbox.subspan(message.offset, message.bytes));
    } else {
      local_sends_.push_back(message);
    }
  }
  WindowExchange::transmit({part.outbox, local_sends_, part.kind, part.last});
  if (relay_ && part.last) relay_->start();
}

bool NodeExchange::listen() {
  const bool heard_from_node = WindowExchange::listen();
  if (!relay_) return heard_from_node;
  if (!relay_->advance() || !heard_from_node) return false;
  for (const auto& [envelope, contents] : relay_->letters()) {
    messages_.put(envelope.origin, static_cast<int>(envelope.kind),
                  std::span(contents, envelope.bytes));
  }
  return true;
}

}  // namespace godwit
