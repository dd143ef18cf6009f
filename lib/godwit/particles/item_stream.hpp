#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "godwit/comm/streaming_exchange.hpp"
#include "godwit/particles/binning.hpp"
#include "godwit/particles/holes.hpp"

namespace godwit {

struct ExchangeSettings {
  std::string protocol = "nbx";  // one of `protocol_names()`
  ExchangeOptions options{};
  GpuAware gpu_aware = GpuAware::automatic;
  /// Records are packed and sent in parts of about this size. A part stays in a CPU core's cache,
  /// and takes a GPU's bus much longer than a fence does.
  std::int64_t part_bytes = gpu_shapes ? 16 << 20 : 256 << 10;
};

/// Migrates several kinds of item in one round of an exchange, part by part: a part is on its way
/// while the next is found and packed, and arrivals are put in as they come. So the buffers hold a
/// few parts, however many items move.
///
/// A migration is `begin` for each kind; any number of `send`, `progress`, `settle_if_full` and
/// `place`; `close`; `progress` until it returns true; and `finish` for each kind. A protocol that
/// does not `take_parts` allows one kind and one `send`. An item's values are given as some arrays,
/// as in a `Distributor`, which is the simpler way to use this class.
class ItemStream {
 public:
  using Arrays = std::span<const StridedArray>;

  /// So many parts may be sent before any rank need receive one.
  static constexpr int parts_in_flight = 4;

  /// Collective. All ranks throw `InputError` unless they give the same, valid settings.
  ItemStream(MPI_Comm comm, const ExchangeSettings& settings, int kinds);
  ItemStream(const ItemStream&) = delete;
  ItemStream& operator=(const ItemStream&) = delete;
  ~ItemStream();

  bool takes_parts() const { return stream_ != nullptr; }
  bool through_host() const { return transport_ == Transport::through_host; }
  /// How many items of a kind that has begun make a part.
  std::int64_t part_items(int kind) const { return kinds_[kind].part_items; }
  bool under_way() const { return kinds_under_way_ > 0; }

  /// The arrays hold `count` items. A kind's first call waits for the other ranks, to see that
  /// their arrays are alike.
  void begin(int kind, std::int64_t count, Arrays arrays);

  /// For lists that may be faulty, before they are sent in any number of parts. A leaver that is
  /// listed twice is found on the device, and is thrown with the first part.
  void check_lists(const Exec& exec, int kind, const IntegerList& leavers,
                   const IntegerList& destinations);

  /// Whether an outbox is free for a `send`. If not, one will be after some `progress`.
  bool can_send();
  /// Packs the item `leavers[k]` for the rank `destinations[k]`, or deletes it if that is
  /// `no_rank`. No item may be sent twice. The part is sent during the kind's next `send`, or in
  /// `flush` or `close`; a fault in the lists is thrown then.
  void send(const Exec& exec, int kind, const IntegerList& leavers, const IntegerList& destinations,
            Arrays arrays);
  void flush() { post_packed(/*last=*/false); }
  /// There are no more parts.
  void close() { post_packed(/*last=*/true); }

  /// After a fault: forgets the migration, unless some of it has been sent.
  void cancel();

  /// Lets the messages advance, and returns whether all have arrived. A protocol that does not take
  /// parts waits for them here if `may_wait`.
  bool progress(bool may_wait);
  /// For a caller that places arrivals as they come, after each `progress`. Under a steady flow
  /// some message is always on its way, and an inbox would never be emptied. So once one is full,
  /// this waits for the messages that have begun to arrive.
  void settle_if_full();

  /// How many items have arrived and are yet to be placed, and how long that needs the arrays to
  /// be.
  std::int64_t waiting(int kind) const;
  std::int64_t length_with(int kind, std::int64_t arrivals) const {
    return kinds_[kind].holes.length_with(arrivals);
  }
  /// How many items there would be if the migration ended now.
  std::int64_t count(int kind) const { return kinds_[kind].holes.items() + waiting(kind); }

  /// Puts the arrivals in the places of leavers that have been packed, or else at the end.
  void place(const Exec& exec, int kind, Arrays arrays);
  /// Places the last arrivals, fills the remaining holes from the end, and returns the new count.
  std::int64_t finish(const Exec& exec, int kind, Arrays arrays);

  /// What this rank did in the last migration. It has one message for each rank that it sent to.
  struct Summary {
    std::int64_t items_sent = 0;
    std::int64_t items_deleted = 0;
    std::vector<Message> sends;
  };
  const Summary& summary() const { return summary_; }
  /// What the protocol has really sent, in all migrations.
  Traffic traffic() const { return exchange_->traffic(); }

  /// Between migrations: frees the large buffers that the last two intervals did not both need.
  void trim();

 private:
  /// A buffer of records.
  struct Mailbox {
    /// A first item may come long after the start, and should find room without an allocation.
    Mailbox(const std::string& label, Transport transport) : words(label, transport) { shrink(); }
    bool trim() {
      const bool wasteful = use.is_wasteful(words.device().size_bytes());
      if (wasteful) shrink();
      return wasteful;
    }
    void shrink() {
      words.shrink();
      expected_bytes = std::ssize(words.room());
      last_round_bytes = 0;
    }
    /// After each round, with its bytes. Makes room for what two rounds in a row have brought. Only
    /// these calls, and not the room that there happens to be, decide when it grows again.
    void expect(std::int64_t bytes) {
      use.note(bytes);
      const std::int64_t steady = std::min(bytes, std::exchange(last_round_bytes, bytes));
      if (steady <= expected_bytes) return;
      expected_bytes = steady + steady / 4;
      words.make_room(expected_bytes);
    }

    MirroredBuffer<std::uint64_t> words;
    RecentUse use;
    std::int64_t expected_bytes = 0;
    std::int64_t last_round_bytes = 0;
  };

  struct Outbox {
    Mailbox mailbox;
    std::optional<StreamingExchange::Ticket> sent{};
    bool packed = false;  // and not yet sent
  };

  /// A part that has been packed, or is being packed on the device.
  struct Part {
    Outbox* outbox;
    std::span<std::byte> for_mpi;
    const std::byte* on_device;
  };

  struct Kind {
    Kind(int ranks, Transport transport) : binning(ranks), inbox("inbox", transport) {}

    RecordLayout layout;
    std::optional<std::uint64_t> signature;  // of the items, from the first migration on
    std::int64_t record_bytes = word_bytes;  // likewise
    std::int64_t part_items = 1;
    Binning binning;
    Holes holes;
    Mailbox inbox;
    Buffer<std::byte> own_records{"items that a rank sends to itself"};  // These never reach MPI.

    // The migration that is under way.
    bool begun = false;
    std::int64_t first_count = 0;
    std::optional<Part> packed{};
    std::int64_t own_bytes = 0;
    std::int64_t arrived_bytes = 0;  // in the inbox
    std::int64_t placed_bytes = 0;
    std::int64_t recycled_bytes = 0;  // placed, and since emptied from the inbox
    std::size_t shared_messages_seen = 0;
  };

  static void bind(Kind& items, Arrays arrays, std::int64_t length);
  Outbox* free_outbox();
  Part list_messages(int kind);
  void open_round();
  void post(int kind, const Part& part, bool last);
  void post_packed(bool last);
  void note_arrivals();
  void recycle();

  Communicator comm_;
  std::unique_ptr<SparseExchange> exchange_;
  StreamingExchange* stream_;  // the same, if it takes parts
  Transport transport_;
  std::int64_t part_bytes_;
  std::deque<Kind> kinds_;
  std::deque<Outbox> outboxes_;
  std::vector<Inbox*> inboxes_;
  std::vector<Message> messages_;  // of the part that is about to be sent
  Summary summary_;
  Launches packing_;
  Launches unpacking_;
  std::optional<Exec> exec_;  // of the last `send`

  int kinds_under_way_ = 0;
  enum class Round : std::uint8_t { not_open, open, closed, complete };
  Round round_ = Round::not_open;
};

}  // namespace godwit
