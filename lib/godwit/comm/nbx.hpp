#pragma once

#include "godwit/comm/streaming_exchange.hpp"

namespace godwit {

/// The nonblocking consensus exchange of Hoefler, Siebert and Lumsdaine (2010).
///
/// A synchronous send completes only when it has been matched. Each rank receives whatever comes,
/// and enters a nonblocking barrier once its own sends are complete. When the barrier completes,
/// every message of every rank has been matched. A round costs a rank its own messages and a
/// barrier of O(log P).
class Nbx final : public StreamingExchange {
 public:
  explicit Nbx(const Communicator& comm, const ExchangeOptions& options = {})
      : StreamingExchange(comm, options) {}

 private:
  void transmit(const Part& part) override;
  bool listen() override;

  MPI_Request barrier_ = MPI_REQUEST_NULL;  // null until this rank's sends are complete
};

}  // namespace godwit
