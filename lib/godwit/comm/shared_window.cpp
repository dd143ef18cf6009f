#include "godwit/comm/shared_window.hpp"

#include <cstring>
#include <exception>
#include <memory>
#include <string>

#include "godwit/comm/errors.hpp"

namespace godwit {

SharedWindow::SharedWindow(const Communicator& comm, const Communicator& node, std::size_t bytes,
                           std::size_t zeroed)
    : node_(node.duplicate()) {
  // Each segment then has pages of its own, which lie near the core that first touches them.
  MPI_Info hints = MPI_INFO_NULL;
  MPI_Info_create(&hints);
  MPI_Info_set(hints, "alloc_shared_noncontig", "true");
  void* start = nullptr;
  MPI_Comm_set_errhandler(node_.get(), MPI_ERRORS_RETURN);
  const int status = MPI_Win_allocate_shared(static_cast<MPI_Aint>(bytes + line_bytes), 1, hints,
                                             node_.get(), static_cast<void*>(&start), &window_);
  MPI_Comm_set_errhandler(node_.get(), MPI_ERRORS_ARE_FATAL);
  MPI_Info_free(&hints);
  if (comm.max<std::int64_t>(status != MPI_SUCCESS ? 1 : 0) != 0) {
    throw InputError("the node protocol needs a shared-memory window of " +
                     std::to_string(bytes * node_.size()) +
                     " bytes on a node, and MPI cannot make one; choose another protocol, or see "
                     "that /dev/shm has room and that Open MPI's --mca osc includes sm");
  }
  for (int rank = 0; rank < node_.size(); ++rank) {
    MPI_Aint size = 0;
    int unit = 0;
    MPI_Win_shared_query(window_, rank, &size, &unit, static_cast<void*>(&start));
    std::size_t room = bytes + line_bytes;  // Every process maps whole pages, and so aligns alike.
    segments_.push_back(static_cast<std::byte*>(std::align(line_bytes, bytes, start, room)));
  }
  std::memset(segments_[node_.rank()], 0, zeroed);
  synchronise();
}

void SharedWindow::synchronise() const {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  MPI_Barrier(node_.get());
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

SharedWindow::~SharedWindow() {
  // Freeing waits for all ranks, and one that is throwing may be alone in that.
  if (std::uncaught_exceptions() == 0) MPI_Win_free(&window_);
}

void SharedWindow::idle() {
  if (++idle_calls_ % 64 != 0) return;
  int found = 0;
  MPI_Iprobe(MPI_ANY_SOURCE, 0, node_.get(), &found, MPI_STATUS_IGNORE);
}

std::vector<int> ranks_of_node(const Communicator& comm, const Communicator& node) {
  std::vector<int> ranks(node.size());
  const int own = comm.rank();
  MPI_Allgather(&own, 1, MPI_INT, ranks.data(), 1, MPI_INT, node.get());
  return ranks;
}

}  // namespace godwit
