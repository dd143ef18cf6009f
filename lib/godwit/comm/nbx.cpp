#include "godwit/comm/nbx.hpp"

namespace godwit {

void Nbx::transmit(const Part& part) {
  for (const Message& message : part.sends) {
    messages_.send(part.outbox, message, part.kind, PointToPoint::Mode::synchronous);
  }
}

bool Nbx::listen() {
  // Senders may follow each part with another at once, and the caller must get to empty its inbox.
  for (std::size_t taken = 0; taken < usual_partners; ++taken) {
    if (!messages_.receive_any()) break;
  }
  int everyone_is_done = 0;
  if (barrier_ != MPI_REQUEST_NULL) {
    MPI_Test(&barrier_, &everyone_is_done, MPI_STATUS_IGNORE);
  } else if (closed() && messages_.sends_complete()) {
    MPI_Ibarrier(messages_.collectives().get(), &barrier_);
  }
  return everyone_is_done != 0;
}

}  // namespace godwit
