#include "godwit/particles/item_stream.hpp"

#include <algorithm>
#include <exception>
#include <stdexcept>

namespace godwit {

ItemStream::ItemStream(MPI_Comm comm, const ExchangeSettings& settings, int kinds)
    : comm_(comm),
      exchange_(make_exchange(settings.protocol, comm_, settings.options)),
      stream_(dynamic_cast<StreamingExchange*>(exchange_.get())),
      transport_(
          choose_transport(comm_, settings.gpu_aware, find_protocol(settings.protocol).memory)),
      part_bytes_(settings.part_bytes) {
  for (int k = 0; k < kinds; ++k) {
    inboxes_.push_back(&kinds_.emplace_back(comm_.size(), transport_).inbox.words);
  }
  for (int k = 0; k < (takes_parts() ? parts_in_flight + kinds - 1 : 1); ++k) {
    outboxes_.push_back({{"outbox", transport_}});
  }
  messages_.reserve(usual_partners);
  summary_.sends.reserve(2 * usual_partners);
}

// NOLINTNEXTLINE(bugprone-exception-escape): only a lack of memory can throw, and ends the job.
ItemStream::~ItemStream() {
  if (round_ == Round::not_open || round_ == Round::complete) return;
  if (round_ == Round::closed && std::uncaught_exceptions() == 0) {
    while (!progress(/*may_wait=*/true)) continue;
    return;
  }
  // This rank has failed, and must not wait for the others. MPI may still use the buffers.
  for (Outbox& outbox : outboxes_) outbox.mailbox.words.abandon();
  for (Kind& items : kinds_) items.inbox.words.abandon();
}

void ItemStream::bind(Kind& items, Arrays arrays, std::int64_t length) {
  if (!items.begun) throw std::logic_error("no migration has been started");
  items.layout.bind(arrays, length);
  if (items.layout.signature() != items.signature) {
    throw std::invalid_argument("a migration was given other Views than it was started with");
  }
}

void ItemStream::begin(int kind, std::int64_t count, Arrays arrays) {
  Kind& items = kinds_.at(kind);
  if (items.begun || round_ != Round::not_open || (under_way() && !takes_parts())) {
    throw std::logic_error("a migration was started before the last one finished");
  }
  if (count < 0) throw std::invalid_argument("the count of items is negative");
  items.layout.bind(arrays, count);
  if (!items.signature && !comm_.all_equal(items.layout.signature())) {
    throw std::invalid_argument("the ranks' Views differ in the types or numbers of their values");
  }
  if (items.layout.signature() != items.signature.value_or(items.layout.signature())) {
    throw std::invalid_argument("the Views are unlike those of this distributor's first migration");
  }
  items.signature = items.layout.signature();
  items.record_bytes = items.layout.bytes();
  items.part_items = std::max<std::int64_t>(1, part_bytes_ / items.record_bytes);
  items.begun = true;
  items.first_count = count;
  items.holes.reset(count);
  items.own_bytes = items.arrived_bytes = items.placed_bytes = items.recycled_bytes = 0;
  items.shared_messages_seen = 0;
  if (kinds_under_way_++ > 0) return;
  summary_.items_sent = summary_.items_deleted = 0;
  summary_.sends.clear();
  for (Outbox& outbox : outboxes_) {
    outbox.sent.reset();
    outbox.packed = false;
  }
}

void ItemStream::check_lists(const Exec& exec, int kind, const IntegerList& leavers,
                             const IntegerList& destinations) {
  leavers.require_current();
  destinations.require_current();
  if (destinations.numbered_for >= 0 && destinations.numbered_for != comm_.rank()) {
    throw std::invalid_argument(
        "the router's communicator numbers the ranks otherwise than the distributor's");
  }
  if (destinations.size() != leavers.size()) {
    throw std::invalid_argument("there are " + std::to_string(leavers.size()) + " leavers, but " +
                                std::to_string(destinations.size()) + " destinations");
  }
  Kind& items = kinds_[kind];
  if (leavers.size() > 0 && items.first_count == 0) {
    throw std::invalid_argument("there are leavers, but no items");
  }
  if (!leavers.trusted()) items.binning.check_distinct(exec, items.first_count, leavers);
}

ItemStream::Outbox* ItemStream::free_outbox() {
  for (Outbox& outbox : outboxes_) {
    if (!outbox.packed && (!outbox.sent || stream_->delivered(*outbox.sent))) return &outbox;
  }
  return nullptr;
}

bool ItemStream::can_send() { return free_outbox() != nullptr; }

void ItemStream::send(const Exec& exec, int kind, const IntegerList& leavers,
                      const IntegerList& destinations, Arrays arrays) {
  Kind& items = kinds_[kind];
  const std::int64_t count = leavers.size();
  if (count == 0) return;
  bind(items, arrays, items.first_count);
  Outbox* const outbox = round_ <= Round::open ? free_outbox() : nullptr;
  if (outbox == nullptr) throw std::logic_error("a part was sent when no outbox was free");
  // The part before this one is sent once this one is launched, so that the device and MPI overlap.
  const auto earlier = items.packed ? std::optional(list_messages(kind)) : std::nullopt;

  const std::int64_t bytes = count * items.record_bytes;
  std::span<std::byte> room;
  if (takes_parts() && !gpu_shapes && !through_host()) room = stream_->shared_outbox(bytes);
  const bool shared = !room.empty();
  MirroredBuffer<std::uint64_t>& words = outbox->mailbox.words;
  if (!shared) {
    words.reserve(bytes / word_bytes);
    outbox->mailbox.use.note(bytes);
    room = std::as_writable_bytes(words.device()).first(bytes);
  }
  unpacking_.order_before(exec);
  packing_.order_before(exec);
  std::int64_t* const indices = items.holes.add(count);
  items.binning.sort(exec, items.first_count, leavers, destinations, indices);
  items.layout.pack(exec, count, {indices}, room.data(), {items.binning.places()});
  if (!shared && comm_.size() > 1) words.start_to_mirror(0, bytes / word_bytes, exec);
  packing_.note(exec);
  exec_ = exec;
  outbox->packed = true;
  items.packed = Part{outbox, shared ? room : words.room().first(bytes), room.data()};

  if (earlier) post(kind, *earlier, /*last=*/false);
}

// Waits for a kind's packed part, and makes `messages_` those of that part.
ItemStream::Part ItemStream::list_messages(int kind) {
  Kind& items = kinds_[kind];
  packing_.wait();
  const Part part = std::exchange(items.packed, std::nullopt).value();
  const std::int64_t record = items.record_bytes;
  messages_.clear();
  std::span<const Binning::Bin> bins;
  try {
    bins = items.binning.bins();
  } catch (InvalidDestination& error) {
    error.kind = kind;
    throw;
  }
  for (const auto& [destination, first, count] : bins) {
    if (destination == no_rank) {
      summary_.items_deleted += count;
    } else if (destination == comm_.rank()) {
      items.own_records.reserve(items.own_bytes + count * record, items.own_bytes);
      copy_async<DeviceSpace, DeviceSpace>(items.own_records.span().data() + items.own_bytes,
                                           part.on_device + first * record, count * record,
                                           exec_.value());
      unpacking_.note(exec_.value());
      items.own_bytes += count * record;
    } else {
      messages_.push_back({destination, first * record, count * record});
      summary_.items_sent += count;
    }
  }
  return part;
}

void ItemStream::open_round() {
  if (round_ != Round::not_open) return;
  if (comm_.size() > 1) unpacking_.wait();  // It reads the inboxes, to which MPI is about to write.
  if (takes_parts()) stream_->open(inboxes_, /*in_place=*/!gpu_shapes);
  round_ = Round::open;
}

void ItemStream::post(int kind, const Part& part, bool last) {
  open_round();
  if (takes_parts()) {
    const auto ticket = stream_->send(part.for_mpi, messages_, kind, last);
    if (part.outbox != nullptr) part.outbox->sent = ticket;
  } else {
    exchange_->start(part.for_mpi, messages_, *inboxes_[kind]);
  }
  if (part.outbox != nullptr) part.outbox->packed = false;
  if (last) round_ = Round::closed;

  std::vector<Message>& sums = summary_.sends;
  const auto known = std::ssize(sums);
  for (const Message& message : messages_) {
    const auto sum = std::ranges::lower_bound(sums.begin(), sums.begin() + known, message.rank, {},
                                              &Message::rank);
    if (sum != sums.begin() + known && sum->rank == message.rank) {
      sum->bytes += message.bytes;
    } else {
      sums.push_back({message.rank, 0, message.bytes});
    }
  }
  std::ranges::sort(sums, {}, &Message::rank);
}

void ItemStream::post_packed(bool last) {
  if (!under_way() || round_ > Round::open) throw std::logic_error("no migration is being sent");
  if (!last && !takes_parts()) return;
  auto left =
      std::ranges::count_if(kinds_, [](const Kind& items) { return items.packed.has_value(); });
  if (left == 0 && last) {
    messages_.clear();
    post(static_cast<int>(std::ranges::find(kinds_, true, &Kind::begun) - kinds_.begin()), {},
         last);
  }
  for (int k = 0; left > 0; ++k) {
    if (kinds_[k].packed) post(k, list_messages(k), --left == 0 && last);
  }
}

bool ItemStream::progress(bool may_wait) {
  if (!under_way() || round_ == Round::complete) return true;
  if (takes_parts()) {
    open_round();
    if (stream_->advance()) round_ = Round::complete;
    note_arrivals();
  } else if (may_wait && round_ == Round::closed) {
    std::ranges::find(kinds_, true, &Kind::begun)->arrived_bytes = total_bytes(exchange_->finish());
    round_ = Round::complete;
  } else {
    exchange_->progress();
  }
  return round_ == Round::complete;
}

void ItemStream::note_arrivals() {
  for (int k = 0; k < std::ssize(kinds_); ++k) kinds_[k].arrived_bytes = stream_->in_inbox(k);
}

void ItemStream::settle_if_full() {
  if (!takes_parts() || round_ == Round::not_open) return;
  const std::int64_t few_parts = parts_in_flight * part_bytes_;
  for (int k = 0; k < std::ssize(kinds_); ++k) {
    // More room may be taken than placed, since several ranks may be sending at once.
    if (kinds_[k].placed_bytes <= few_parts && stream_->taken_in_inbox(k) <= 3 * few_parts)
      continue;
    stream_->settle();
    note_arrivals();
  }
}

std::int64_t ItemStream::waiting(int kind) const {
  const Kind& items = kinds_[kind];
  std::int64_t bytes = items.own_bytes + items.arrived_bytes - items.placed_bytes;
  if (takes_parts()) {
    for (const auto& message : stream_->in_shared_memory().subspan(items.shared_messages_seen)) {
      if (message.kind == kind) bytes += std::ssize(message.bytes);
    }
  }
  return bytes == 0 ? 0 : bytes / items.record_bytes;
}

void ItemStream::place(const Exec& exec, int kind, Arrays arrays) {
  Kind& items = kinds_[kind];
  bind(items, arrays, length_with(kind, waiting(kind)));
  packing_.order_before(exec);
  unpacking_.order_before(exec);
  const auto fill = [&](const std::byte* records, std::int64_t bytes) {
    if (bytes == 0) return;
    items.holes.fill(exec, items.layout, records, bytes / items.record_bytes);
    unpacking_.note(exec);
  };
  fill(items.own_records.span().data(), std::exchange(items.own_bytes, 0));

  const std::int64_t first = std::exchange(items.placed_bytes, items.arrived_bytes);
  const std::int64_t bytes = items.arrived_bytes - first;
  items.inbox.use.note(items.arrived_bytes);
  items.inbox.words.to_device(first / word_bytes, bytes / word_bytes, exec);
  fill(std::as_bytes(items.inbox.words.device()).data() + first, bytes);
  if (!takes_parts() || round_ == Round::not_open) return;

  const auto shared = stream_->in_shared_memory();
  for (const auto& message :
       shared.subspan(std::exchange(items.shared_messages_seen, shared.size()))) {
    if (message.kind == kind) fill(message.bytes.data(), std::ssize(message.bytes));
  }
  recycle();
}

// Once all arrivals are in their places, the memory that they came in can be used again.
void ItemStream::recycle() {
  std::int64_t held = 0;
  for (int k = 0; k < std::ssize(kinds_); ++k) {
    if (waiting(k) > 0) return;
    held += kinds_[k].placed_bytes;
  }
  stream_->release();
  for (Kind& items : kinds_) items.shared_messages_seen = 0;
  // A GPU must first be waited for, so there the inboxes take a few parts before they start anew.
  const std::int64_t enough = gpu_shapes ? parts_in_flight * part_bytes_ : 0;
  if (held <= enough || round_ == Round::complete || !stream_->empty_inboxes()) return;
  unpacking_.wait();
  for (Kind& items : kinds_) {
    items.recycled_bytes += items.placed_bytes;
    items.arrived_bytes = items.placed_bytes = 0;
  }
}

std::int64_t ItemStream::finish(const Exec& exec, int kind, Arrays arrays) {
  Kind& items = kinds_[kind];
  if (round_ != Round::complete) throw std::logic_error("a migration's messages have not arrived");
  place(exec, kind, arrays);
  if (items.holes.items() < length_with(kind, 0)) {
    items.holes.close(exec, items.layout);
    unpacking_.note(exec);
  }
  if (takes_parts()) {
    // Timing decides how full the inbox gets. Next time, the messages may all come at once.
    items.inbox.expect(
        std::min(items.recycled_bytes + items.placed_bytes, parts_in_flight * part_bytes_));
  }
  items.begun = false;
  if (--kinds_under_way_ == 0) round_ = Round::not_open;
  return items.holes.items();
}

void ItemStream::cancel() {
  if (round_ != Round::not_open) return;
  for (Kind& items : kinds_) {
    items.begun = false;
    items.packed.reset();
  }
  kinds_under_way_ = 0;
}

void ItemStream::trim() {
  if (under_way()) throw std::logic_error("a distributor was trimmed during a migration");
  bool shrunk = false;
  for (Outbox& outbox : outboxes_) shrunk = outbox.mailbox.trim() || shrunk;
  for (Kind& items : kinds_) {
    items.inbox.trim();
    items.holes.trim();
    if (shrunk) items.binning.shrink();
    if (items.own_records.size() > harmless_bytes) items.own_records.shrink();
  }
}

}  // namespace godwit
