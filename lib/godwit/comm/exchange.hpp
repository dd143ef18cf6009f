#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "godwit/comm/communicator.hpp"

namespace godwit {

/// A stretch of a buffer, and the rank that it goes to or came from.
struct Message {
  int rank;
  std::int64_t offset;  // bytes
  std::int64_t bytes;
};

/// The end of the last of some messages that lie back to back.
inline std::int64_t total_bytes(std::span<const Message> messages) {
  return messages.empty() ? 0 : messages.back().offset + messages.back().bytes;
}

inline std::int64_t longest(std::span<const Message> messages) {
  std::int64_t bytes = 0;
  for (const Message& message : messages) bytes = std::max(bytes, message.bytes);
  return bytes;
}

/// What a rank has sent to others, apart from the counts and barriers of its protocol.
struct Traffic {
  void count(const Message& message, int own_rank) {
    if (message.rank == own_rank) return;
    ++messages;
    bytes += message.bytes;
  }

  std::int64_t messages = 0;
  std::int64_t bytes = 0;
};

/// The same for each receiver, if it is asked for.
struct TrafficLog {
  void count(std::span<const Message> sends) {
    if (!enabled) return;
    for (const Message& message : sends) by_rank[message.rank].count(message, -1);
  }

  bool enabled = false;
  std::map<int, Traffic> by_rank;
};

struct ExchangeOptions {
  int fan_out = 8;                             // k, of the staged protocol
  std::int64_t piece_bytes = max_piece_bytes;  // longer messages travel in pieces
  /// The only ranks that this rank will send to, for a protocol that `needs_partners`. Without a
  /// list, every rank is a partner.
  std::optional<std::vector<int>> partners{};
};

/// More than a block has neighbours. Lists of messages start with this much room, so that a
/// partner who is first heard from late in a run causes no allocation.
inline constexpr std::size_t usual_partners = 64;

/// Where an exchange puts what arrives. The memory may be the host's, pinned or a device's.
class Inbox {
 public:
  virtual ~Inbox() = default;
  /// All the room that there is.
  virtual std::span<std::byte> room() = 0;
  /// Makes room for at least `bytes`, and keeps the first `keep`.
  virtual void grow(std::int64_t bytes, std::int64_t keep) = 0;

  void make_room(std::int64_t bytes) {
    if (bytes > std::ssize(room())) grow(bytes, 0);
  }
};

/// An inbox in ordinary host memory.
template <class T>
class HostInbox final : public Inbox {
 public:
  std::span<std::byte> room() override { return std::as_writable_bytes(std::span(items_)); }
  void grow(std::int64_t bytes, std::int64_t /*keep*/) override {
    items_.resize((bytes + sizeof(T) - 1) / sizeof(T));
  }
  std::span<const T> contents(const Message& message) const {
    return std::span(items_).subspan(message.offset / sizeof(T), message.bytes / sizeof(T));
  }

 private:
  std::vector<T> items_;
};

/// A dynamic sparse data exchange (Hoefler, Siebert and Lumsdaine, 2010): each rank knows what it
/// sends and to whom, but not what it will receive. A protocol is one way of finding that out.
///
/// A round is `start`, any number of `progress`, and `finish`, on every rank of the communicator.
/// Calls out of that order throw `std::logic_error`.
class SparseExchange {
 public:
  virtual ~SparseExchange() = default;

  /// Starts to send stretches of `outbox`, none empty and at most one to a rank; otherwise it
  /// throws `std::invalid_argument`. It does not wait for any rank. Both buffers belong to the
  /// exchange until `finish`.
  void start(std::span<const std::byte> outbox, std::span<const Message> sends, Inbox& inbox);

  /// Lets the messages advance. It waits only if the inbox must grow, for receives that have begun.
  /// Most MPIs move long ones only inside MPI calls.
  void progress();

  /// Waits for all ranks, and returns the messages that came. They lie back to back from the start
  /// of the inbox, in no fixed order. The list is valid until the next `start`.
  std::span<const Message> finish();

  /// A whole round.
  std::span<const Message> exchange(std::span<const std::byte> outbox,
                                    std::span<const Message> sends, Inbox& inbox) {
    start(outbox, sends, inbox);
    return finish();
  }

  bool under_way() const { return under_way_; }

  /// What this rank has sent in all rounds so far.
  virtual Traffic traffic() const = 0;

 protected:
  /// The arguments of `start`. The sends are in the order of their ranks.
  struct Round {
    std::span<const std::byte> outbox;
    std::vector<Message> sends;
    Inbox* inbox = nullptr;
  };

  explicit SparseExchange(const Communicator& comm);

  /// Makes `sorted` a copy of `sends` in the order of their ranks, or throws as `start` does.
  void check_and_sort(std::span<const std::byte> outbox, std::span<const Message> sends,
                      std::vector<Message>& sorted) const;

 private:
  // A protocol implements these. Only the last may wait.
  virtual void post(const Round& /*round*/) {}
  virtual void poll(const Round& /*round*/) {}
  virtual std::span<const Message> complete(const Round& round) = 0;

  int ranks_;
  Round round_;
  bool under_way_ = false;
};

/// A kind of sparse exchange, by the name that configs and `make_exchange` know it by.
struct Protocol {
  /// Where the protocol's buffers may be, when particles are on a GPU.
  enum class Memory : std::uint8_t {
    host,        // It reads or writes them itself.
    on_request,  // Only MPI touches them, but in calls that a GPU-aware MPI may not cover.
    device       // Only MPI's point-to-point calls touch them.
  };

  /// Calls the constructor `Exchange(comm, options)`.
  template <class Exchange>
  static std::unique_ptr<SparseExchange> construct(const Communicator& comm,
                                                   const ExchangeOptions& options) {
    return std::make_unique<Exchange>(comm, options);
  }

  std::string name;
  std::function<std::unique_ptr<SparseExchange>(const Communicator&, const ExchangeOptions&)> make;
  Memory memory = Memory::host;
  bool needs_partners = false;  // whether it uses `ExchangeOptions::partners`
  bool bounds_buffers = false;  // whether it is a `StreamingExchange` that holds only a few parts
  bool uses_windows = false;    // whether a run's halos and reductions then use shared memory too
};

/// Adds a protocol to those of this process. Throws `std::invalid_argument` if the name is taken,
/// or is not lower-case letters, digits, `_` and `-`.
void register_protocol(Protocol protocol);

/// Throws `InputError` if there is none of that name.
const Protocol& find_protocol(std::string_view name);

/// The names that `make_exchange` takes. The first is the default.
std::vector<std::string> protocol_names();

/// Collective. All ranks throw `InputError` unless they give the same, valid arguments.
std::unique_ptr<SparseExchange> make_exchange(std::string_view protocol, const Communicator& comm,
                                              const ExchangeOptions& options = {});

}  // namespace godwit
