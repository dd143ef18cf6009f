#include "godwit/comm/post_office.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <stdexcept>
#include <utility>

#include "godwit/comm/hash.hpp"
#include "godwit/comm/neighborhood.hpp"

namespace godwit {
namespace {

using Words = std::vector<std::uint64_t>;

constexpr int scrambled_bits = 62;
constexpr std::size_t ahead = 16;  // how many lookups before its use a value is asked for

}  // namespace

/// Takes one letter for each of some indices to its home, and may bring an answer back.
class PostOffice::Delivery {
 public:
  Delivery(PostOffice& office, std::span<const std::uint64_t> indices) {
    std::vector<int> homes;
    homes.reserve(indices.size());
    std::vector<std::int64_t> per_home(office.comm_.size());
    std::vector<int> named;
    for (const std::uint64_t index : indices) {
      if (per_home[homes.emplace_back(office.home(index))]++ == 0) named.push_back(homes.back());
    }
    std::ranges::sort(named);
    partners_.emplace(office.comm_, office.discovery_, named);

    std::vector<std::int64_t> next(per_home.size());
    std::int64_t total = 0;
    for (const int rank : partners_->ranks()) {
      next[rank] = total;
      total += counts_.emplace_back(per_home[rank]);
    }
    places_.reserve(indices.size());
    for (const int rank : homes) places_.push_back(next[rank]++);
    most_ = office.comm_.max<std::int64_t>(std::ssize(indices));
  }

  /// Where the letter for the i-th index lies among those that go out, and its answer too.
  std::int64_t place(std::size_t i) const { return places_[i]; }

  /// Takes letters of some length out, or brings answers back, by turns.
  Words move(const Words& out, int length) {
    const std::int64_t unit = length * std::int64_t{sizeof(std::uint64_t)};
    std::vector<Message> sends;
    sends.reserve(counts_.size());
    for (const std::int64_t count : counts_) sends.push_back({0, total_bytes(sends), count * unit});
    HostInbox<std::uint64_t> inbox;
    const auto received =
        partners_->exchange(std::as_bytes(std::span(out)), sends, inbox, most_ * unit);
    for (std::size_t i = 0; i < received.size(); ++i) counts_[i] = received[i].bytes / unit;
    const auto words = inbox.contents({0, 0, total_bytes(received)});
    return {words.begin(), words.end()};
  }

 private:
  std::optional<Neighborhood> partners_;
  std::vector<std::int64_t> counts_;  // of what goes to each partner next
  std::int64_t most_ = 0;             // letters of any one rank
  std::vector<std::int64_t> places_;
};

PostOffice::PostOffice(const Communicator& comm, int row_length, std::optional<std::int64_t> count)
    : comm_(comm.duplicate()),
      discovery_(comm),
      row_length_(row_length),
      scrambled_(!count),
      homes_{count.value_or(std::int64_t{1} << scrambled_bits), comm.size()},
      slots_(16) {}

int PostOffice::home(std::uint64_t index) const {
  if (scrambled_) index = hash_id(index) >> (64 - scrambled_bits);
  if (index >= static_cast<std::uint64_t>(homes_.count)) {
    throw std::out_of_range("the post office has no home for index " + std::to_string(index));
  }
  return homes_.owner(static_cast<std::int64_t>(index));
}

std::size_t PostOffice::first_slot(std::uint64_t index) const {
  return hash_id(index) & (slots_.size() - 1);
}

PostOffice::Slot& PostOffice::slot(std::uint64_t index) {
  std::size_t at = first_slot(index);
  while (slots_[at].offset >= 0 && slots_[at].index != index) at = (at + 1) & (slots_.size() - 1);
  return slots_[at];
}

template <class Visit>
void PostOffice::for_each_slot(std::span<const std::uint64_t> letters, int length,
                               const Visit& visit) {
  const std::size_t count = letters.size() / length;
  for (std::size_t k = 0; k < count; ++k) {
    // Nearly every slot is a miss in the cache, so several are kept under way.
    if (k + ahead < count) __builtin_prefetch(&slots_[first_slot(letters[(k + ahead) * length])]);
    visit(k, slot(letters[k * length]));
  }
}

void PostOffice::make_room(std::size_t more_rows) {
  const std::size_t size = std::bit_ceil((rows_ + more_rows) * 3 / 2 + 1);
  if (size <= slots_.size()) return;
  for (const Slot& old : std::exchange(slots_, std::vector<Slot>(size))) {
    if (old.offset >= 0) slot(old.index) = old;
  }
}

void PostOffice::post(std::span<const std::uint64_t> indices, std::span<const double> rows) {
  const int length = 1 + row_length_;
  Delivery delivery(*this, indices);
  Words letters(indices.size() * length);
  for (std::size_t i = 0; i < indices.size(); ++i) {
    const auto letter = std::span(letters).subspan(delivery.place(i) * length, length);
    letter[0] = indices[i];
    for (int c = 0; c < row_length_; ++c) {
      letter[1 + c] = std::bit_cast<std::uint64_t>(rows[i * row_length_ + c]);
    }
  }
  letters = delivery.move(letters, length);
  make_room(letters.size() / length);
  for_each_slot(letters, length, [&](std::size_t k, Slot& place) {
    const auto letter = std::span(letters).subspan(k * length, length);
    if (place.offset >= 0) {
      doubled_ = std::min(letter[0], doubled_.value_or(letter[0]));
      return;
    }
    place = {letter[0], std::ssize(words_)};
    for (const std::uint64_t word : letter.subspan(1)) words_.push_back(word);
    ++rows_;
  });
}

PostOffice::Reply PostOffice::fetch(std::span<const std::uint64_t> indices) {
  Delivery delivery(*this, indices);
  Words asked(indices.size());
  for (std::size_t i = 0; i < indices.size(); ++i) asked[delivery.place(i)] = indices[i];
  asked = delivery.move(asked, 1);

  // An answer is whether there is such a row, then the row.
  const int length = 1 + row_length_;
  Words answers(asked.size() * length,
                std::bit_cast<std::uint64_t>(std::numeric_limits<double>::quiet_NaN()));
  std::vector<std::int64_t> offsets(asked.size());
  for_each_slot(asked, 1, [&](std::size_t k, const Slot& place) { offsets[k] = place.offset; });
  for (std::size_t k = 0; k < asked.size(); ++k) {
    if (row_length_ > 0 && k + ahead < asked.size() && offsets[k + ahead] >= 0) {
      __builtin_prefetch(&words_[offsets[k + ahead]]);
    }
    answers[k * length] = offsets[k] >= 0 ? 1 : 0;
    if (offsets[k] < 0) continue;
    std::copy_n(words_.begin() + offsets[k], row_length_, answers.data() + k * length + 1);
  }
  answers = delivery.move(answers, length);

  Reply reply;
  reply.rows.reserve(indices.size() * row_length_);
  for (std::size_t i = 0; i < indices.size(); ++i) {
    const auto answer = std::span(answers).subspan(delivery.place(i) * length, length);
    reply.found.push_back(answer[0] != 0);
    for (const std::uint64_t word : answer.subspan(1)) {
      reply.rows.push_back(std::bit_cast<double>(word));
    }
  }
  return reply;
}

std::optional<std::uint64_t> PostOffice::least_doubled() const { return comm_.least(doubled_); }

}  // namespace godwit
