#include "godwit/comm/reduction.hpp"

#include <algorithm>
#include <cstring>
#include <exception>
#include <stdexcept>
#include <utility>

namespace godwit {
namespace {

// NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes this signature.
void add_tallies(void* in, void* inout, int* count, MPI_Datatype* /*type*/) {
  // To MPI a tally is bytes, so its scratch buffers need not be aligned for one.
  for (std::size_t at = 0; at < *count * sizeof(Tally); at += sizeof(Tally)) {
    Tally term;
    Tally sum;
    std::memcpy(&term, static_cast<std::byte*>(in) + at, sizeof(Tally));
    std::memcpy(&sum, static_cast<std::byte*>(inout) + at, sizeof(Tally));
    sum += term;
    std::memcpy(static_cast<std::byte*>(inout) + at, &sum, sizeof(Tally));
  }
}

}  // namespace

LaggedReduction::LaggedReduction(const Communicator& comm, std::size_t tallies, bool use_window)
    : comm_(comm.duplicate()), tallies_(tallies) {
  MPI_Type_contiguous(sizeof(Tally), MPI_BYTE, &type_);
  MPI_Type_commit(&type_);
  MPI_Op_create(add_tallies, /*commute=*/1, &op_);
  if (!use_window) return;
  if (const Communicator node = comm.node(); node.size() == comm.size()) {
    slot_bytes_ = ((sizeof(SharedWord) + tallies * sizeof(Tally)) / line_bytes + 1) * line_bytes;
    window_.emplace(comm, node, 2 * slot_bytes_, 2 * slot_bytes_);
  }
}

// A slot holds the number of a round, and then a rank's terms for it. Rounds take turns in two,
// since a rank may start a round while another still reads the one before.
std::byte* LaggedReduction::slot(int rank) const {
  return window_.value().segment(rank) + round_ % 2 * slot_bytes_;
}

// NOLINTNEXTLINE(bugprone-exception-escape): only a lack of memory can throw, and ends the job.
LaggedReduction::~LaggedReduction() {
  // A collective cannot be cancelled. A rank that fails alone must not wait for the others, which
  // may be waiting for it; the job is about to be aborted.
  if (std::uncaught_exceptions() > 0 && request_ != MPI_REQUEST_NULL) {
    static std::vector<std::vector<Tally>> abandoned;  // MPI may still write to them.
    abandoned.push_back(std::move(tallies_));
    return;
  }
  if (!window_) finish();
  MPI_Op_free(&op_);
  MPI_Type_free(&type_);
}

void LaggedReduction::start(std::span<const Tally> local) {
  if (under_way_ || local.size() != tallies_.size()) {
    throw std::logic_error("a reduction was started twice, or with the wrong number of tallies");
  }
  under_way_ = true;
  if (window_) {
    ++round_;
    std::byte* const own = slot(comm_.rank());
    std::memcpy(own + sizeof(SharedWord), local.data(), local.size_bytes());
    reinterpret_cast<SharedWord*>(own)->store(round_);
    return;
  }
  std::copy(local.begin(), local.end(), tallies_.begin());
  MPI_Iallreduce(MPI_IN_PLACE, tallies_.data(), static_cast<int>(tallies_.size()), type_, op_,
                 comm_.get(), &request_);
}

void LaggedReduction::progress() {
  int complete = 0;
  MPI_Test(&request_, &complete, MPI_STATUS_IGNORE);
}

std::span<const Tally> LaggedReduction::finish() {
  if (std::exchange(under_way_, false) && window_) {
    std::ranges::fill(tallies_, Tally{});
    for (int rank = 0; rank < comm_.size(); ++rank) {
      window_->wait_for(*reinterpret_cast<SharedWord*>(slot(rank)), round_);
      auto count = static_cast<int>(tallies_.size());
      add_tallies(slot(rank) + sizeof(SharedWord), tallies_.data(), &count, nullptr);
    }
  }
  MPI_Wait(&request_, MPI_STATUS_IGNORE);
  return tallies_;
}

std::vector<Tally> all_reduce(const Communicator& comm, std::vector<Tally> local) {
  LaggedReduction reduction(comm, local.size());
  reduction.start(local);
  const auto global = reduction.finish();
  local.assign(global.begin(), global.end());
  return local;
}

Tally all_reduce(const Communicator& comm, const Tally& local) {
  return all_reduce(comm, std::vector{local}).front();
}

}  // namespace godwit
