#include "godwit/comm/exchange.hpp"

#include <stdexcept>

namespace godwit {

SparseExchange::SparseExchange(const Communicator& comm) : ranks_(comm.size()) {
  round_.sends.reserve(usual_partners);
}

void SparseExchange::check_and_sort(std::span<const std::byte> outbox,
                                    std::span<const Message> sends,
                                    std::vector<Message>& sorted) const {
  sorted.assign(sends.begin(), sends.end());
  std::ranges::sort(sorted, {}, &Message::rank);
  int previous = -1;
  for (const auto& [rank, offset, bytes] : sorted) {
    if (rank <= previous || rank >= ranks_ || bytes <= 0 || offset < 0 ||
        offset + bytes > std::ssize(outbox)) {
      throw std::invalid_argument(
          "the message for rank " + std::to_string(rank) +
          " is empty, outside the outbox, for no rank, or the second for it");
    }
    previous = rank;
  }
}

void SparseExchange::start(std::span<const std::byte> outbox, std::span<const Message> sends,
                           Inbox& inbox) {
  if (under_way()) throw std::logic_error("an exchange was started before its last round finished");
  check_and_sort(outbox, sends, round_.sends);
  round_.outbox = outbox;
  round_.inbox = &inbox;
  post(round_);
  under_way_ = true;
}

void SparseExchange::progress() {
  if (under_way()) poll(round_);
}

std::span<const Message> SparseExchange::finish() {
  if (!under_way()) throw std::logic_error("an exchange was finished that had not been started");
  const auto received = complete(round_);
  under_way_ = false;
  return received;
}

}  // namespace godwit
