#include "godwit/comm/post_office.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <map>
#include <stdexcept>

#include "godwit/comm/hash.hpp"
#include "godwit/comm/neighborhood.hpp"

namespace godwit {
namespace {

using Words = std::vector<std::uint64_t>;

constexpr int scrambled_bits = 62;

}  // namespace

/// Takes one letter for each of some indices to its home, and may bring an answer back.
class PostOffice::Delivery {
 public:
  Delivery(PostOffice& office, std::span<const std::uint64_t> indices) {
    std::vector<int> homes;
    homes.reserve(indices.size());
    std::map<int, std::int64_t> per_home;
    for (const std::uint64_t index : indices) ++per_home[homes.emplace_back(office.home(index))];

    std::vector<int> named;
    named.reserve(per_home.size());
    for (const auto& [rank, count] : per_home) named.push_back(rank);
    partners_.emplace(office.comm_, office.discovery_, named);

    std::vector<std::int64_t> next;
    std::int64_t total = 0;
    for (const int rank : partners_->ranks()) {
      next.push_back(total);
      total += counts_.emplace_back(per_home[rank]);
    }
    places_.reserve(indices.size());
    for (const int rank : homes) places_.push_back(next[partners_->find(rank)]++);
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
      slots_(16, -1) {}

int PostOffice::home(std::uint64_t index) const {
  if (scrambled_) index = hash_id(index) >> (64 - scrambled_bits);
  if (index >= static_cast<std::uint64_t>(homes_.count)) {
    throw std::out_of_range("the post office has no home for index " + std::to_string(index));
  }
  return homes_.owner(static_cast<std::int64_t>(index));
}

std::int64_t& PostOffice::slot(std::uint64_t index) {
  const std::size_t mask = slots_.size() - 1;
  std::size_t at = hash_id(index) & mask;
  while (slots_[at] >= 0 && letters_[slots_[at]] != index) at = (at + 1) & mask;
  return slots_[at];
}

void PostOffice::file(std::span<const std::uint64_t> letter) {
  if (2 * letters_.size() >= slots_.size() * letter.size()) {  // The table is half full.
    slots_.assign(4 * slots_.size(), -1);
    for (std::int64_t at = 0; at < std::ssize(letters_); at += std::ssize(letter)) {
      slot(letters_[at]) = at;
    }
  }
  std::int64_t& place = slot(letter[0]);
  if (place >= 0) {
    doubled_ = std::min(letter[0], doubled_.value_or(letter[0]));
  } else {
    place = std::ssize(letters_);
    letters_.insert(letters_.end(), letter.begin(), letter.end());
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
  for (std::size_t at = 0; at < letters.size(); at += length) {
    file(std::span(letters).subspan(at, length));
  }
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
  for (std::size_t i = 0; i < asked.size(); ++i) {
    const std::int64_t at = slot(asked[i]);
    if (at >= 0) std::copy_n(letters_.begin() + at, length, &answers[i * length]);
    answers[i * length] = at >= 0 ? 1 : 0;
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
