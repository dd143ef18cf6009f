#include "godwit/comm/point_to_point.hpp"

#include <algorithm>
#include <numeric>

namespace godwit {
namespace {

bool all_complete(std::span<MPI_Request> requests) {
  int complete = 1;
  if (requests.empty()) return true;
  MPI_Testall(static_cast<int>(requests.size()), requests.data(), &complete, MPI_STATUSES_IGNORE);
  return complete != 0;
}

void wait_for(std::span<MPI_Request> requests) {
  if (requests.empty()) return;
  MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
}

}  // namespace

PointToPoint::PointToPoint(const Communicator& comm, std::int64_t piece_bytes)
    : comm_(comm.duplicate()), collectives_(comm.duplicate()), piece_bytes_(piece_bytes) {
  sending_.reserve(usual_partners);
  receiving_.reserve(usual_partners);
  received_.reserve(usual_partners);
}

void PointToPoint::open(std::span<Inbox* const> inboxes) {
  parity_ = 1 - parity_;
  sending_.clear();
  received_.clear();
  inboxes_.clear();
  for (Inbox* inbox : inboxes) inboxes_.push_back({inbox});
}

void PointToPoint::send(std::span<const std::byte> outbox, const Message& message, int kind,
                        Mode mode) {
  const auto start = mode == Mode::synchronous ? MPI_Issend : MPI_Isend;
  for (std::int64_t at = 0; at <= message.bytes; at += piece_bytes_) {
    const auto piece = static_cast<int>(std::min(piece_bytes_, message.bytes - at));
    start(outbox.data() + message.offset + at, piece, MPI_BYTE, message.rank, tag(kind),
          comm_.get(), new_send_request());
  }
  count(message);
}

bool PointToPoint::sends_complete(std::size_t first, std::size_t last) {
  return all_complete(std::span(sending_).subspan(first, last - first));
}

std::span<std::byte> PointToPoint::take_room(int kind, std::int64_t bytes) {
  Filling& filling = inboxes_[kind];
  if (filling.end + bytes > std::ssize(filling.inbox->room())) {
    wait_for_receives();  // The inbox may move.
    filling.inbox->grow(filling.end + bytes, filling.end);
  }
  filling.end += bytes;
  return filling.inbox->room().subspan(filling.end - bytes, bytes);
}

void PointToPoint::receive_piece(int rank, int kind, std::int64_t bytes) {
  std::byte* const place = take_room(kind, bytes).data();
  MPI_Irecv(place, static_cast<int>(bytes), MPI_BYTE, rank, tag(kind), comm_.get(),
            &receiving_.emplace_back());
}

// Nothing else receives on this communicator, so each receive matches the piece just probed.
void PointToPoint::receive_probed(MPI_Status status, int kind) {
  const int rank = status.MPI_SOURCE;
  const std::int64_t begin = inboxes_[kind].end;
  while (true) {
    int piece = 0;
    MPI_Get_count(&status, MPI_BYTE, &piece);
    receive_piece(rank, kind, piece);
    if (piece < piece_bytes_) break;
    MPI_Probe(rank, tag(kind), comm_.get(), &status);
  }
  received_.push_back({rank, begin, inboxes_[kind].end - begin});
}

bool PointToPoint::receive_any() {
  for (int kind = 0; kind < std::ssize(inboxes_); ++kind) {
    int arrived = 0;
    MPI_Status status;
    MPI_Iprobe(MPI_ANY_SOURCE, tag(kind), comm_.get(), &arrived, &status);
    if (arrived == 0) continue;
    receive_probed(status, kind);
    return true;
  }
  return false;
}

void PointToPoint::receive_from(int rank, int kind) {
  MPI_Status status;
  MPI_Probe(rank, tag(kind), comm_.get(), &status);
  receive_probed(status, kind);
}

void PointToPoint::receive_known(std::span<const std::int64_t> bytes) {
  inboxes_[0].inbox->make_room(std::reduce(bytes.begin(), bytes.end()));
  for (int rank = 0; rank < comm_.size(); ++rank) {
    if (bytes[rank] == 0) continue;
    received_.push_back({rank, inboxes_[0].end, bytes[rank]});
    for (std::int64_t at = 0; at <= bytes[rank]; at += piece_bytes_) {
      receive_piece(rank, 0, std::min(piece_bytes_, bytes[rank] - at));
    }
  }
}

void PointToPoint::put(int rank, int kind, std::span<const std::byte> message) {
  received_.push_back({rank, inboxes_[kind].end, std::ssize(message)});
  std::copy(message.begin(), message.end(), take_room(kind, std::ssize(message)).begin());
}

bool PointToPoint::receives_complete() {
  if (!all_complete(receiving_)) return false;
  receiving_.clear();
  for (Filling& filling : inboxes_) filling.arrived = filling.end;
  return true;
}

void PointToPoint::wait_for_receives() {
  wait_for(receiving_);
  receiving_.clear();
}

bool PointToPoint::empty_inboxes() {
  for (const Filling& filling : inboxes_) {
    if (filling.arrived != filling.end) return false;
  }
  received_.clear();
  for (Filling& filling : inboxes_) filling.end = filling.arrived = 0;
  return true;
}

std::span<const Message> PointToPoint::finish() {
  wait_for_receives();
  wait_for(sending_);
  return received_;
}

}  // namespace godwit
