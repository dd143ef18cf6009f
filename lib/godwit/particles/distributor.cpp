#include "godwit/particles/distributor.hpp"

#include <algorithm>
#include <exception>
#include <stdexcept>

#include "godwit/device/loops.hpp"

namespace godwit {
namespace {

constexpr const char* other_views =
    "a migration was finished with other Views than it was started with";

/// The items from `tail` on are about to be cut off, one for each hole. Finds the item that is to
/// fill each hole: hole k takes item `tail + k` or, if that is a hole too, the item that was meant
/// for that hole, and so on. A hole that is itself cut off gets its own index.
void find_fillers(const Exec& exec, const std::int64_t* holes, std::int64_t count,
                  std::int64_t tail, std::int64_t* hole_in_tail, std::int64_t* fillers) {
  for_each(
      exec, "distributor: clear the tail's marks", count,
      KOKKOS_LAMBDA(std::int64_t k) { hole_in_tail[k] = -1; });
  for_each(
      exec, "distributor: mark holes in the tail", count, KOKKOS_LAMBDA(std::int64_t k) {
        if (holes[k] >= tail) hole_in_tail[holes[k] - tail] = k;
      });
  for_each(
      exec, "distributor: find fillers", count, KOKKOS_LAMBDA(std::int64_t k) {
        std::int64_t from = k;
        while (holes[k] < tail && hole_in_tail[from] >= 0) from = hole_in_tail[from];
        fillers[k] = holes[k] < tail ? tail + from : holes[k];
      });
}

}  // namespace

Distributor::Distributor(MPI_Comm comm, const ExchangeSettings& settings)
    : comm_(comm),
      exchange_(make_exchange(settings.protocol, comm_, settings.options)),
      binning_(comm_.size()),
      outbox_("outbox", choose_transport(comm_, settings.gpu_aware, settings.protocol)),
      inbox_("inbox", choose_transport(comm_, settings.gpu_aware, settings.protocol)),
      hole_lists_("lists of holes") {
  hole_lists_.shrink();
  sends_.reserve(usual_partners);
}

Distributor::~Distributor() {
  if (!exchange_->under_way()) return;
  if (std::uncaught_exceptions() == 0) {
    exchange_->finish();
  } else {  // A rank that is throwing must not wait for the others.
    outbox_.words.abandon();
    inbox_.words.abandon();
  }
}

void Distributor::send(const Exec& exec, std::int64_t count, const IntegerList& leavers,
                       const IntegerList& destinations, std::span<const StridedArray> arrays) {
  if (migration_) throw std::logic_error("a migration was started before the last one finished");
  if (count < 0) throw std::invalid_argument("the count of items is negative");
  layout_.bind(arrays, count);
  if (!signature_ && !comm_.all_equal(layout_.signature())) {
    throw std::invalid_argument("the ranks' Views differ in the types or numbers of their values");
  }
  if (layout_.signature() != signature_.value_or(layout_.signature())) {
    throw std::invalid_argument("the Views are unlike those of this distributor's first migration");
  }
  signature_ = layout_.signature();
  leavers.require_current();
  destinations.require_current();
  if (destinations.numbered_for >= 0 && destinations.numbered_for != comm_.rank()) {
    throw std::invalid_argument(
        "the router's communicator numbers the ranks otherwise than the distributor's");
  }
  started_with_.clear();
  for (const StridedArray& array : arrays) started_with_.push_back(array.data);
  // The last unpacking reads buffers that are about to be written again.
  if (on_gpu && unpacking_on_) fence(*unpacking_on_);

  Migration migration{count, leavers.size()};
  sends_.clear();
  for (const Binning::Bin& bin : binning_.sort(exec, count, leavers, destinations)) {
    if (bin.destination == comm_.rank()) {
      migration.to_self = bin;
    } else if (bin.destination != no_rank) {
      sends_.push_back({bin.destination, bin.first * layout_.bytes(), bin.count * layout_.bytes()});
    }
  }
  const std::int64_t words = leavers.size() * layout_.bytes() / word_bytes;
  outbox_.words.reserve(words);
  outbox_.recent_use = std::max(outbox_.recent_use, words);
  layout_.pack(exec, leavers.size(), {binning_.leavers()}, outbox_.words.device().data(),
               {binning_.places()});
  outbox_.words.to_mirror(sends_.empty() ? 0 : words, exec);
  leavers.outdate();
  destinations.outdate();
  exchange_->start(outbox_.words.room(), sends_, inbox_.words);
  migration_ = migration;
}

std::int64_t Distributor::receive() {
  if (!migration_) throw std::logic_error("no migration has been started");
  if (!migration_->arrivals) {
    const auto received = exchange_->finish();
    migration_->arrivals = total_bytes(received) / layout_.bytes();
    inbox_.recent_use = std::max(inbox_.recent_use, total_bytes(received) / word_bytes);
  }
  return migration_->count - migration_->leavers + migration_->to_self.count +
         *migration_->arrivals;
}

void Distributor::require_same_views(std::span<const StridedArray> arrays) const {
  bool same = arrays.size() == started_with_.size();
  for (std::size_t k = 0; same && k < arrays.size(); ++k) {
    if (arrays[k].data == started_with_[k]) continue;
    // New memory may lie where another View's old memory did, so only its length can be checked.
    same = migration_->caller_may_resize && arrays[k].extents[0] >= migration_->count;
  }
  if (!same) throw std::invalid_argument(other_views);
}

void Distributor::unpack(const Exec& exec, std::span<const StridedArray> arrays) {
  const std::int64_t new_count = receive();
  const auto [count, leavers, to_self, arrivals, may_resize] = *migration_;
  layout_.bind(arrays, std::max(count, new_count));
  if (layout_.signature() != signature_) throw std::invalid_argument(other_views);
  const std::int64_t record_words = layout_.bytes() / word_bytes;
  inbox_.words.to_device(*arrivals * record_words, exec);
  place(exec, outbox_.words.device().data() + to_self.first * record_words, to_self.count, 0);
  place(exec, inbox_.words.device().data(), *arrivals, to_self.count);

  if (const std::int64_t unfilled = count - new_count; unfilled > 0) {
    hole_lists_.reserve(2 * unfilled);
    std::int64_t* const fillers = hole_lists_.span().data();
    const std::int64_t* const holes = binning_.leavers() + (leavers - unfilled);
    const std::int64_t tail = new_count;
    find_fillers(exec, holes, unfilled, tail, fillers + unfilled, fillers);
    layout_.copy(exec, unfilled, {fillers}, {holes});
  }
  if (on_gpu) unpacking_on_ = exec;
  migration_.reset();
}

// Arrivals take the leavers' places, and then go at the end. `placed` is the number of
// arrivals that earlier calls have already put in.
void Distributor::place(const Exec& exec, std::uint64_t* records, std::int64_t count,
                        std::int64_t placed) const {
  const std::int64_t into_holes = std::clamp<std::int64_t>(migration_->leavers - placed, 0, count);
  if (into_holes > 0) layout_.unpack(exec, into_holes, records, {}, {binning_.leavers() + placed});
  if (into_holes == count) return;
  const std::int64_t end = migration_->count + placed + into_holes - migration_->leavers;
  layout_.unpack(exec, count - into_holes, records, {.first = into_holes}, {.first = end});
}

void Distributor::trim() {
  if (migration_) throw std::logic_error("a distributor was trimmed during a migration");
  inbox_.trim();
  if (!outbox_.trim()) return;
  binning_.shrink();
  hole_lists_.shrink();
}

// A first item may come long after the start, and should find room without an allocation.
Distributor::Mailbox::Mailbox(const std::string& label, Transport transport)
    : words(label, transport) {
  words.shrink();
}

bool Distributor::Mailbox::trim() {
  const std::int64_t steady = std::min(recent_use, earlier_use);
  earlier_use = std::exchange(recent_use, 0);
  if (std::ssize(words.device()) <= 4 * steady + harmless_bytes / word_bytes) return false;
  words.shrink();
  return true;
}

}  // namespace godwit
