// A protocol from outside Godwit: MPI_Alltoall tells each rank the sizes of its messages, and
// MPI_Alltoallv carries them. This file needs MPI alone, so the simulator can compile it too.
#include "alltoallv.hpp"

#include <stdexcept>
#include <utility>

namespace {

int as_mpi_count(std::int64_t bytes) {
  if (!std::in_range<int>(bytes)) {
    throw std::length_error("the alltoallv protocol cannot move 2 GiB on one rank in a round");
  }
  return static_cast<int>(bytes);
}

class Alltoallv final : public godwit::SparseExchange {
 public:
  Alltoallv(const godwit::Communicator& comm, const godwit::ExchangeOptions& /*options*/)
      : SparseExchange(comm), comm_(comm.duplicate()), out_(comm.size()), in_(comm.size()) {}

  godwit::Traffic traffic() const override { return traffic_; }

 private:
  /// Where the message for each rank, or from it, lies in a buffer.
  struct Layout {
    explicit Layout(int ranks) : bytes(ranks), offsets(ranks) {}
    std::vector<int> bytes;
    std::vector<int> offsets;
  };

  std::span<const godwit::Message> complete(const Round& round) override {
    std::ranges::fill(out_.bytes, 0);
    for (const godwit::Message& message : round.sends) {
      out_.bytes[message.rank] = as_mpi_count(message.bytes);
      out_.offsets[message.rank] = as_mpi_count(message.offset);
      traffic_.count(message, comm_.rank());
    }
    MPI_Alltoall(out_.bytes.data(), 1, MPI_INT, in_.bytes.data(), 1, MPI_INT, comm_.get());

    received_.clear();
    for (int rank = 0; rank < comm_.size(); ++rank) {
      in_.offsets[rank] = as_mpi_count(total_bytes(received_));
      if (in_.bytes[rank] > 0) received_.push_back({rank, in_.offsets[rank], in_.bytes[rank]});
    }
    round.inbox->make_room(total_bytes(received_));
    MPI_Alltoallv(round.outbox.data(), out_.bytes.data(), out_.offsets.data(), MPI_BYTE,
                  round.inbox->room().data(), in_.bytes.data(), in_.offsets.data(), MPI_BYTE,
                  comm_.get());
    return received_;
  }

  godwit::Communicator comm_;
  Layout out_;
  Layout in_;
  std::vector<godwit::Message> received_;
  godwit::Traffic traffic_;
};

}  // namespace

std::vector<godwit::Protocol> added_protocols() {
  return {{.name = "alltoallv",
           .make = godwit::Protocol::construct<Alltoallv>,
           .memory = godwit::Protocol::Memory::on_request}};
}
