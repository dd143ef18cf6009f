#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "godwit/comm/exchange.hpp"

namespace godwit {

/// Collective. The ranks that this one names and those that name it, in ascending order.
std::vector<int> mutual_partners(SparseExchange& discovery, std::vector<int> ranks);

/// A graph communicator in which a rank's neighbours are those that it names and those that name
/// it.
class Neighborhood {
 public:
  /// Collective. `discovery` tells each rank who has named it.
  Neighborhood(const Communicator& comm, SparseExchange& discovery, std::vector<int> named,
               std::int64_t piece_bytes = max_piece_bytes);

  /// In ascending order.
  const std::vector<int>& ranks() const { return ranks_; }
  /// A rank's place in `ranks`, or -1.
  int find(int rank) const;

  /// Collective. Sends one message to each neighbour, and returns one from each, back to back in
  /// the inbox. Both lists are in the order of `ranks`, and their messages may be empty. All ranks
  /// give the same `longest`, which no message exceeds.
  std::span<const Message> exchange(std::span<const std::byte> outbox,
                                    std::span<const Message> sends, Inbox& inbox,
                                    std::int64_t longest);

 private:
  /// The arrays for one direction. None is empty, since Open MPI refuses a null array.
  struct Layout {
    explicit Layout(std::size_t neighbors)
        : bytes(neighbors + 1), counts(neighbors + 1), offsets(neighbors + 1) {}
    void set_piece(std::span<const Message> messages, std::int64_t at, std::int64_t piece_bytes);

    std::vector<std::int64_t> bytes;
    std::vector<int> counts;
    std::vector<MPI_Aint> offsets;
  };

  std::vector<int> ranks_;
  Communicator graph_;
  std::int64_t piece_bytes_;
  Layout out_;
  Layout in_;
  std::vector<MPI_Datatype> types_;
  std::vector<Message> received_;
};

}  // namespace godwit
