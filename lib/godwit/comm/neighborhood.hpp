#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "godwit/comm/exchange.hpp"

namespace godwit {

/// A graph communicator in which a rank's neighbours are those that it names and those that name
/// it.
class Neighborhood {
 public:
  /// Collective. `discovery` tells each rank who has named it.
  Neighborhood(const Communicator& comm, SparseExchange& discovery, std::vector<int> named);

  /// In ascending order. All counts below are in this order.
  const std::vector<int>& ranks() const { return ranks_; }
  /// A rank's place in `ranks`, or -1.
  int find(int rank) const;

  /// Collective. Each rank gives a number to each neighbour, and gets one from each.
  void swap_counts(std::span<const std::int64_t> out, std::span<std::int64_t> in) const;

  /// Collective. Moves one message to and from each neighbour, in units of `unit` bytes.
  void transfer(std::span<const std::byte> outbox, std::span<const Message> sends,
                std::span<std::byte> inbox, std::span<const Message> receives, int unit);

 private:
  std::vector<int> ranks_;
  Communicator graph_;
  std::vector<int> layout_;  // MPI's counts and offsets, out and in
};

}  // namespace godwit
