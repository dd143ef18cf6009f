#include "godwit/comm/counting_exchanges.hpp"

#include <algorithm>
#include <exception>

#include "godwit/comm/errors.hpp"

namespace godwit {

Pcx::Pcx(const Communicator& comm, const ExchangeOptions& options)
    : CountingExchange(comm, options), writes_to_(comm.size()) {}

std::span<const Message> Pcx::complete(const Round& round) {
  for (const Message& message : round.sends) writes_to_[message.rank] = 1;
  int expected = 0;
  MPI_Reduce_scatter_block(writes_to_.data(), &expected, 1, MPI_INT, MPI_SUM,
                           messages_.collectives().get());
  for (const Message& message : round.sends) writes_to_[message.rank] = 0;
  while (expected > 0) {
    if (messages_.receive_any()) --expected;
  }
  return messages_.finish();
}

Pex::Pex(const Communicator& comm, const ExchangeOptions& options)
    : CountingExchange(comm, options), bytes_out_(comm.size()), bytes_in_(comm.size()) {}

std::span<const Message> Pex::complete(const Round& round) {
  for (const Message& message : round.sends) bytes_out_[message.rank] = message.bytes;
  MPI_Alltoall(bytes_out_.data(), 1, MPI_INT64_T, bytes_in_.data(), 1, MPI_INT64_T,
               messages_.collectives().get());
  for (const Message& message : round.sends) bytes_out_[message.rank] = 0;
  messages_.receive_known(bytes_in_);
  return messages_.finish();
}

Rma::Rma(const Communicator& comm, const ExchangeOptions& options)
    : CountingExchange(comm, options) {
  std::int64_t* memory = nullptr;
  // Open MPI 4.1's MPI_Win_create aborts on one rank.
  // MPICH 4.0 misplaces puts unless a window is a multiple of 16 bytes long.
  const auto bytes = static_cast<MPI_Aint>((comm.size() + comm.size() % 2) * sizeof(std::int64_t));
  const Communicator& ranks = messages_.collectives();
  MPI_Comm_set_errhandler(ranks.get(), MPI_ERRORS_RETURN);
  const int status = MPI_Win_allocate(bytes, sizeof(std::int64_t), MPI_INFO_NULL, ranks.get(),
                                      static_cast<void*>(&memory), &window_);
  MPI_Comm_set_errhandler(ranks.get(), MPI_ERRORS_ARE_FATAL);
  if (ranks.max<std::int64_t>(status != MPI_SUCCESS ? 1 : 0) != 0) {
    throw InputError(
        "the rma protocol needs one-sided windows, and this MPI cannot make one across these "
        "ranks; choose another protocol or, for Open MPI 4 over TCP, give mpirun --mca osc pt2pt");
  }
  bytes_in_ = std::span(memory, comm.size());
}

Rma::~Rma() {
  // Freeing waits for all ranks, and one that is throwing may be alone in that.
  if (std::uncaught_exceptions() == 0) MPI_Win_free(&window_);
}

std::span<const Message> Rma::complete(const Round& round) {
  std::fill(bytes_in_.begin(), bytes_in_.end(), 0);
  MPI_Win_fence(MPI_MODE_NOPRECEDE, window_);
  for (const Message& message : round.sends) {
    MPI_Put(&message.bytes, 1, MPI_INT64_T, message.rank, messages_.collectives().rank(), 1,
            MPI_INT64_T, window_);
  }
  MPI_Win_fence(MPI_MODE_NOSUCCEED, window_);
  messages_.receive_known(bytes_in_);
  return messages_.finish();
}

}  // namespace godwit
