#pragma once

#include "godwit/comm/nbx.hpp"
#include "godwit/comm/window_exchange.hpp"

namespace godwit {

/// Carries messages between nodes, so that one node sends another at most one in a round.
///
/// A node's ranks take turns as its gateway to each other node. A message makes three hops: through
/// the window to the sender's gateway, by NBX to the gateway on the other side, and through that
/// node's window to its receiver.
class NodeRelay {
 public:
  /// Collective. `node` is this rank's part of `comm`.
  NodeRelay(const Communicator& comm, const Communicator& node, const ExchangeOptions& options);
  NodeRelay(const NodeRelay&) = delete;
  NodeRelay& operator=(const NodeRelay&) = delete;
  ~NodeRelay();

  /// What precedes the bytes of a message on every hop.
  struct Envelope {
    int origin;
    int destination;
    std::int64_t kind;
    std::int64_t bytes;
  };
  struct Letter {
    Envelope envelope;
    const std::byte* contents;
  };

  /// Keeps a copy of a message for the next `start`.
  void add(int destination, int kind, std::span<const std::byte> contents);
  /// Collective, but it does not wait.
  void start();
  /// Returns whether the round is over. Then `letters` are those for this rank.
  bool advance();
  std::span<const Letter> letters() const { return letters_; }

  /// Between nodes.
  Traffic traffic() const { return between_nodes_.traffic(); }

 private:
  enum class Hop : std::uint8_t { to_gateway, between_nodes, to_receiver, none };

  int next_rank(int destination) const;
  StreamingExchange& exchange();
  void read_letters(std::span<const std::byte> bytes);
  void start_hop(Hop hop);

  int rank_;
  std::vector<int> node_of_;        // by rank; nodes are numbered from 0
  std::vector<int> near_gateways_;  // by node: the rank of this node that deals with it
  std::vector<int> far_gateways_;   // by node: its rank that deals with this node
  WindowExchange within_node_;
  Nbx between_nodes_;
  Hop hop_ = Hop::none;
  std::vector<std::byte> added_;
  std::vector<Letter> letters_;
  std::vector<std::byte> outbox_;
  std::vector<Message> sends_;
  HostInbox<std::byte> inbox_;
};

}  // namespace godwit
