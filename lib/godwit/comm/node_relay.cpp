#include "godwit/comm/node_relay.hpp"

#include <cstring>
#include <utility>

namespace godwit {
namespace {

void append_letter(std::vector<std::byte>& bytes, const NodeRelay::Letter& letter) {
  const auto envelope = std::as_bytes(std::span(&letter.envelope, 1));
  bytes.insert(bytes.end(), envelope.begin(), envelope.end());
  bytes.insert(bytes.end(), letter.contents, letter.contents + letter.envelope.bytes);
}

}  // namespace

NodeRelay::NodeRelay(const Communicator& comm, const Communicator& node,
                     const ExchangeOptions& options)
    : rank_(comm.rank()),
      node_of_(comm.size()),
      within_node_(comm, options),
      between_nodes_(comm, options) {
  // Each rank first names its node by the node's lowest rank.
  const std::vector<int> neighbours = ranks_of_node(comm, node);
  MPI_Allgather(neighbours.data(), 1, MPI_INT, node_of_.data(), 1, MPI_INT, comm.get());
  std::vector<std::vector<int>> nodes;
  for (int rank = 0; rank < comm.size(); ++rank) {
    const int lowest = node_of_[rank];
    node_of_[rank] = lowest == rank ? static_cast<int>(nodes.size()) : node_of_[lowest];
    (lowest == rank ? nodes.emplace_back() : nodes[node_of_[rank]]).push_back(rank);
  }
  for (const std::vector<int>& ranks : nodes) {
    near_gateways_.push_back(neighbours[near_gateways_.size() % neighbours.size()]);
    far_gateways_.push_back(ranks[node_of_[rank_] % ranks.size()]);
  }
}

NodeRelay::~NodeRelay() {
  if (hop_ == Hop::none) return;
  // This rank has failed in the middle of a round, and MPI may still use the buffers.
  static std::vector<std::pair<std::vector<std::byte>, HostInbox<std::byte>>> abandoned;
  abandoned.emplace_back(std::move(outbox_), std::move(inbox_));
}

void NodeRelay::add(int destination, int kind, std::span<const std::byte> contents) {
  append_letter(added_, {{rank_, destination, kind, std::ssize(contents)}, contents.data()});
}

void NodeRelay::start() {
  read_letters(added_);
  start_hop(Hop::to_gateway);
  added_.clear();
}

int NodeRelay::next_rank(int destination) const {
  if (hop_ == Hop::to_receiver) return destination;
  return (hop_ == Hop::to_gateway ? near_gateways_ : far_gateways_)[node_of_[destination]];
}

StreamingExchange& NodeRelay::exchange() {
  if (hop_ == Hop::between_nodes) return between_nodes_;
  return within_node_;
}

void NodeRelay::read_letters(std::span<const std::byte> bytes) {
  letters_.clear();
  while (!bytes.empty()) {
    Letter& letter = letters_.emplace_back();
    std::memcpy(&letter.envelope, bytes.data(), sizeof(Envelope));
    letter.contents = bytes.data() + sizeof(Envelope);
    bytes = bytes.subspan(sizeof(Envelope) + letter.envelope.bytes);
  }
}

void NodeRelay::start_hop(Hop hop) {
  hop_ = hop;
  const auto next = [&](const Letter& letter) { return next_rank(letter.envelope.destination); };
  std::ranges::sort(letters_, {}, next);
  outbox_.clear();
  sends_.clear();
  for (const Letter& letter : letters_) {
    if (sends_.empty() || sends_.back().rank != next(letter)) {
      sends_.push_back({next(letter), std::ssize(outbox_), 0});
    }
    append_letter(outbox_, letter);
    sends_.back().bytes = std::ssize(outbox_) - sends_.back().offset;
  }
  Inbox* const inbox = &inbox_;
  exchange().open({&inbox, 1});
  exchange().send(outbox_, sends_, 0, /*last=*/true);
}

bool NodeRelay::advance() {
  while (hop_ != Hop::none && exchange().advance()) {
    read_letters(inbox_.room().first(exchange().in_inbox(0)));
    if (hop_ == Hop::to_receiver) {
      hop_ = Hop::none;
    } else {
      start_hop(hop_ == Hop::to_gateway ? Hop::between_nodes : Hop::to_receiver);
    }
  }
  return hop_ == Hop::none;
}

}  // namespace godwit
