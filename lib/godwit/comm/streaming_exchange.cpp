#include "godwit/comm/streaming_exchange.hpp"

#include <stdexcept>

namespace godwit {

StreamingExchange::StreamingExchange(const Communicator& comm, const ExchangeOptions& options)
    : SparseExchange(comm), messages_(comm, options.piece_bytes) {
  sorted_.reserve(usual_partners);
  shared_messages_.reserve(usual_partners);
}

void StreamingExchange::open(std::span<Inbox* const> inboxes, bool in_place) {
  if (state_ != State::over) {
    throw std::logic_error("an exchange was started before its last round finished");
  }
  if (inboxes.size() > most_kinds) throw std::invalid_argument("a round has too many inboxes");
  release();
  messages_.open(inboxes);
  kinds_ = static_cast<int>(inboxes.size());
  in_place_ = in_place;
  state_ = State::sending;
  begin_round();
}

StreamingExchange::Ticket StreamingExchange::send(std::span<const std::byte> outbox,
                                                  std::span<const Message> sends, int kind,
                                                  bool last) {
  if (closed()) throw std::logic_error("a part was sent outside a round, or after its last part");
  if (kind < 0 || kind >= kinds_) throw std::invalid_argument("a kind of message has no inbox");
  check_and_sort(outbox, sends, sorted_);
  const std::size_t first = messages_.sends_started();
  transmit({outbox, sorted_, kind, last});
  if (last) state_ = State::listening;
  return {first, messages_.sends_started()};
}

bool StreamingExchange::advance() {
  if (state_ == State::over) return true;
  if (state_ != State::completing && listen()) state_ = State::completing;
  if (!in_place_) release_shared();
  if (messages_.receives_complete() && state_ == State::completing && messages_.sends_complete()) {
    state_ = State::over;
  }
  return state_ == State::over;
}

void StreamingExchange::receive_shared(int rank, int kind, std::span<const std::byte> message) {
  if (in_place_) {
    shared_messages_.push_back({kind, message});
  } else {
    messages_.put(rank, kind, message);
  }
}

void StreamingExchange::settle() {
  while (!messages_.receives_complete()) continue;
}

void StreamingExchange::release() {
  if (shared_messages_.empty()) return;
  shared_messages_.clear();
  release_shared();
}

void StreamingExchange::post(const Round& round) {
  open({&round.inbox, 1});
  send(round.outbox, round.sends, 0, /*last=*/true);
}

std::span<const Message> StreamingExchange::complete(const Round& /*round*/) {
  while (!advance()) continue;
  return messages_.finish();
}

}  // namespace godwit
