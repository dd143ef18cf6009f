#include "godwit/comm/communicator.hpp"

#include <exception>
#include <stdexcept>
#include <utility>

namespace godwit {

Communicator::Communicator(MPI_Comm parent) {
  MPI_Comm copy = MPI_COMM_NULL;
  MPI_Comm_dup(parent, &copy);
  adopt(copy);
}

Communicator::Communicator(Communicator&& other) noexcept { *this = std::move(other); }

Communicator& Communicator::operator=(Communicator&& other) noexcept {
  std::swap(comm_, other.comm_);
  std::swap(rank_, other.rank_);
  std::swap(size_, other.size_);
  return *this;
}

Communicator::~Communicator() {
  if (comm_ != MPI_COMM_NULL) MPI_Comm_free(&comm_);
}

void Communicator::adopt(MPI_Comm comm) {
  comm_ = comm;
  // No return code is checked anywhere, so a failed call must end the job.
  MPI_Comm_set_errhandler(comm_, MPI_ERRORS_ARE_FATAL);
  MPI_Comm_rank(comm_, &rank_);
  MPI_Comm_size(comm_, &size_);
}

Communicator Communicator::node() const {
  MPI_Comm shared = MPI_COMM_NULL;
  MPI_Comm_split_type(comm_, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &shared);
  Communicator result;
  result.adopt(shared);
  return result;
}

std::string Communicator::broadcast(std::string text, int root) const {
  auto length = std::int64_t{std::ssize(text)};
  MPI_Bcast(&length, 1, MPI_INT64_T, root, comm_);
  if (length > max_piece_bytes) throw std::length_error("a text is too long to broadcast");
  text.resize(length);
  MPI_Bcast(text.data(), static_cast<int>(length), MPI_CHAR, root, comm_);
  return text;
}

std::optional<std::string> Communicator::first_failure(const std::function<void()>& work) const {
  int failed = size_;
  std::string message;
  try {
    work();
  } catch (const std::exception& error) {
    failed = rank_;
    message = error.what();
  }
  MPI_Allreduce(MPI_IN_PLACE, &failed, 1, MPI_INT, MPI_MIN, comm_);
  if (failed == size_) return std::nullopt;
  return broadcast(message, failed);
}

}  // namespace godwit
