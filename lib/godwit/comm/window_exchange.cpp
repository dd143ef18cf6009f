#include "godwit/comm/window_exchange.hpp"

#include <bit>
#include <stdexcept>
#include <utility>

namespace godwit {
namespace {

/// An outbox fits in a core's cache. A node's outboxes together fit in a container's /dev/shm,
/// which often has 64 MiB. A job on several nodes has a second window, for its relay.
std::int64_t outbox_bytes_on(const Communicator& comm, const Communicator& node, int outboxes) {
  const unsigned budget = node.size() == comm.size() ? 32U << 20 : 16U << 20;
  const auto share = static_cast<std::int64_t>(std::bit_floor(budget / outboxes / node.size()));
  return std::clamp<std::int64_t>(share, 4 << 10, 256 << 10);
}

}  // namespace

/// A note is one word, so that it is written and read whole.
struct WindowExchange::Note {
  std::uint64_t number : 8 = 0;  // in its queue, from 1; this tells it from the note it replaces
  std::uint64_t last : 1 = 0;
  std::uint64_t by_mpi : 1 = 0;
  std::uint64_t kind : 10 = 0;
  std::uint64_t offset : 22 = 0;  // from the sender's first outbox
  std::uint64_t bytes : 22 = 0;   // 0 if there is no message in the window
};

WindowExchange::WindowExchange(const Communicator& comm, const ExchangeOptions& options)
    : StreamingExchange(comm, options),
      node_(comm.node()),
      ranks_(ranks_of_node(comm, node_)),
      outbox_bytes_(outbox_bytes_on(comm, node_, outboxes)),
      window_(comm, node_, node_.size() * sizeof(Queue) + outboxes * outbox_bytes_,
              node_.size() * sizeof(Queue)),
      peers_(node_.size()) {
  const auto queue = [&](int from, int to) {
    return reinterpret_cast<Queue*>(window_.segment(to)) + from;
  };
  for (int local = 0; local < node_.size(); ++local) {
    peers_[local].out = queue(node_.rank(), local);
    peers_[local].in = queue(local, node_.rank());
    peers_[local].backlog.reserve(queue_length);
  }
  for (Outbox& outbox : outboxes_) outbox.readers.reserve(node_.size());
}

int WindowExchange::local_rank(int rank) const {
  const auto at = std::ranges::lower_bound(ranks_, rank);
  return at != ranks_.end() && *at == rank ? static_cast<int>(at - ranks_.begin()) : -1;
}

std::byte* WindowExchange::first_outbox(int local) const {
  return window_.segment(local) + node_.size() * sizeof(Queue);
}

bool WindowExchange::is_free(Outbox& outbox) {
  std::erase_if(outbox.readers, [&](const std::pair<int, std::uint64_t>& reader) {
    Peer& peer = peers_[reader.first];
    if (peer.known_released < reader.second) peer.known_released = peer.out->released.load();
    return peer.known_released >= reader.second;
  });
  return !outbox.being_packed && outbox.readers.empty();
}

// The outboxes take turns, so the next is usually known to be free without a look at the window.
std::span<std::byte> WindowExchange::shared_outbox(std::int64_t bytes) {
  for (int tried = 0; tried < outboxes && bytes > 0 && bytes <= outbox_bytes_; ++tried) {
    const int index = std::exchange(next_outbox_, (next_outbox_ + 1) % outboxes);
    if (!is_free(outboxes_[index])) continue;
    outboxes_[index].being_packed = true;
    return {first_outbox(node_.rank()) + index * outbox_bytes_, static_cast<std::size_t>(bytes)};
  }
  return {};
}

void WindowExchange::begin_round() {
  for (Peer& peer : peers_) peer.has_closed = false;
  peers_[node_.rank()].has_closed = true;
}

void WindowExchange::transmit(const Part& part) {
  const std::byte* const first = first_outbox(node_.rank());
  const auto in_window = [&](const std::byte* at) {
    return !std::less()(at, first) && std::less()(at, first + outboxes * outbox_bytes_);
  };
  // Short messages that were packed elsewhere are copied in, which is faster than MPI's handshake.
  const bool packed_here = in_window(part.outbox.data());
  std::int64_t to_copy = 0;
  for (const Message& message : part.sends) to_copy += packed_here ? 0 : message.bytes;
  std::span<std::byte> room = shared_outbox(to_copy);
  const std::byte* const used = packed_here ? part.outbox.data() : room.data();
  Outbox* const outbox = used != nullptr ? &outboxes_[(used - first) / outbox_bytes_] : nullptr;

  auto message = part.sends.begin();
  for (int local = 0; local < node_.size(); ++local) {
    Peer& peer = peers_[local];
    Note note{.last = part.last ? 1U : 0U, .kind = static_cast<std::uint64_t>(part.kind)};
    const bool found = message != part.sends.end() && message->rank == ranks_[local];
    if (found) {
      auto contents = part.outbox.subspan(message->offset, message->bytes);
      if (local == node_.rank()) {
        messages_.put(message->rank, part.kind, contents);
      } else if (outbox == nullptr) {
        messages_.send(part.outbox, *message, part.kind, PointToPoint::Mode::synchronous);
        note.by_mpi = 1;
      } else {
        if (!packed_here) {
          std::copy(contents.begin(), contents.end(), room.begin());
          contents = std::exchange(room, room.subspan(contents.size())).first(contents.size());
        }
        note.offset = contents.data() - first;
        note.bytes = contents.size();
        outbox->readers.emplace_back(local, peer.written + peer.backlog.size() + 1);
        messages_.count(*message);
      }
      ++message;
    }
    if (local == node_.rank() || (!found && !part.last)) continue;
    note.number = peer.written + peer.backlog.size() + 1;
    peer.backlog.push_back(std::bit_cast<std::uint64_t>(note));
    write_backlog(peer);
  }
  if (outbox != nullptr) outbox->being_packed = false;
  if (part.last) {  // A caller may have taken an outbox for a part that it then did not send.
    for (Outbox& each : outboxes_) each.being_packed = false;
  }
  if (message != part.sends.end()) throw std::invalid_argument("a message is for another node");
}

void WindowExchange::write_backlog(Peer& peer) {
  auto note = peer.backlog.begin();
  for (; note != peer.backlog.end(); ++note) {
    if (peer.written == peer.known_read + queue_length) peer.known_read = peer.out->read.load();
    if (peer.written == peer.known_read + queue_length) break;
    peer.out->notes[peer.written++ % queue_length].store(*note);
  }
  peer.backlog.erase(peer.backlog.begin(), note);
}

bool WindowExchange::read_notes(int local) {
  Peer& peer = peers_[local];
  const std::uint64_t before = peer.read;
  while (!peer.has_closed) {
    const auto note = std::bit_cast<Note>(peer.in->notes[peer.read % queue_length].load());
    if (note.number != (peer.read + 1) % 256) break;
    ++peer.read;
    const auto kind = static_cast<int>(note.kind);
    if (note.by_mpi != 0) messages_.receive_from(ranks_[local], kind);
    if (note.bytes > 0) {
      receive_shared(ranks_[local], kind, std::span(first_outbox(local) + note.offset, note.bytes));
    }
    peer.has_closed = note.last != 0;
  }
  if (peer.read != before) peer.in->read.store(peer.read);
  return peer.has_closed;
}

bool WindowExchange::listen() {
  bool done = closed();
  for (int local = 0; local < node_.size(); ++local) {
    if (!peers_[local].backlog.empty()) write_backlog(peers_[local]);
    done = read_notes(local) && peers_[local].backlog.empty() && done;
  }
  if (!done) window_.idle();
  return done;
}

void WindowExchange::release_shared() {
  for (Peer& peer : peers_) {
    if (peer.released != peer.read) peer.in->released.store(peer.released = peer.read);
  }
}

}  // namespace godwit
