#pragma once

#include <optional>

#include "godwit/comm/node_relay.hpp"

namespace godwit {

/// The exchange that knows which ranks share a node. Messages within a node go through its window,
/// part by part. Those for other nodes wait for the round's last part, and are then relayed.
class NodeExchange final : public WindowExchange {
 public:
  NodeExchange(const Communicator& comm, const ExchangeOptions& options);

  Traffic traffic() const override;

 private:
  void transmit(const Part& part) override;
  bool listen() override;

  std::optional<NodeRelay> relay_;  // none in a job on one node
  std::vector<Message> local_sends_;
};

}  // namespace godwit
