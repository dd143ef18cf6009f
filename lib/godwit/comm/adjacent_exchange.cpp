#include "godwit/comm/adjacent_exchange.hpp"

#include <numeric>

#include "godwit/comm/errors.hpp"
#include "godwit/comm/nbx.hpp"
#include "godwit/comm/neighborhood.hpp"

namespace godwit {
namespace {

/// MPI shakes hands before it sends a longer message, so a posted receive would save nothing.
constexpr std::int64_t longest_posted = 64 << 10;

// A tag is the message's kind times 4, plus these.
constexpr int last_flag = 1;
constexpr int announcement_flag = 2;

std::vector<int> partners_of(const Communicator& comm, const ExchangeOptions& options) {
  std::vector<int> ranks(options.partners ? 0 : comm.size());
  std::iota(ranks.begin(), ranks.end(), 0);
  if (options.partners) ranks = *options.partners;
  comm.agree<InputError>([&] {
    if (std::ranges::any_of(ranks, [&](int rank) { return rank < 0 || rank >= comm.size(); })) {
      throw std::invalid_argument("a partner is not a rank of the communicator");
    }
  });
  Nbx discovery(comm);
  ranks = mutual_partners(discovery, ranks);
  std::erase(ranks, comm.rank());
  return ranks;
}

}  // namespace

AdjacentExchange::AdjacentExchange(const Communicator& comm, const ExchangeOptions& options)
    : StreamingExchange(comm, options),
      comm_(comm.duplicate()),
      partners_(partners_of(comm, options)),
      buffer_bytes_(std::min(longest_posted, options.piece_bytes)),
      // NOLINTNEXTLINE(*-avoid-c-arrays)
      buffers_(std::make_unique_for_overwrite<std::byte[]>(partners_.size() * buffer_bytes_)),
      this_round_(partners_.size(), MPI_REQUEST_NULL),
      next_round_(this_round_),
      completed_(partners_.size()),
      statuses_(partners_.size()) {
  for (std::size_t p = 0; p < partners_.size(); ++p) post_receive(p, &next_round_[p]);
}

AdjacentExchange::~AdjacentExchange() {
  const bool alone = std::uncaught_exceptions() > 0;  // Then it must not wait for any rank.
  for (auto* requests : {&this_round_, &next_round_}) {
    for (MPI_Request& request : *requests) {
      if (request == MPI_REQUEST_NULL) continue;
      MPI_Cancel(&request);
      alone ? MPI_Request_free(&request) : MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
  }
  // NOLINTNEXTLINE(bugprone-unused-return-value): MPI may still write to them.
  if (alone) static_cast<void>(buffers_.release());
}

void AdjacentExchange::post_receive(std::size_t partner, MPI_Request* request) {
  MPI_Irecv(buffer(partner), static_cast<int>(buffer_bytes_), MPI_BYTE, partners_[partner],
            MPI_ANY_TAG, comm_.get(), request);
}

void AdjacentExchange::begin_round() {
  std::swap(this_round_, next_round_);
  partners_to_hear_ = partners_.size();
}

void AdjacentExchange::transmit(const Part& part) {
  for (const Message& message : part.sends) {
    if (message.rank == comm_.rank()) {
      messages_.put(message.rank, part.kind, part.outbox.subspan(message.offset, message.bytes));
    } else if (!std::ranges::binary_search(partners_, message.rank)) {
      throw NotAPartner(message.rank);
    }
  }
  for (const int rank : partners_) {
    const auto message = std::ranges::lower_bound(part.sends, rank, {}, &Message::rank);
    const bool found = message != part.sends.end() && message->rank == rank;
    if (found || part.last) send_to(rank, part, found ? &*message : nullptr);
  }
}

void AdjacentExchange::send_to(int rank, const Part& part, const Message* message) {
  int tag = 4 * part.kind + (part.last ? last_flag : 0);
  std::span<const std::byte> contents;
  if (message != nullptr && message->bytes > buffer_bytes_) {
    tag += announcement_flag;
    messages_.send(part.outbox, *message, part.kind, PointToPoint::Mode::standard);
  } else if (message != nullptr) {
    contents = part.outbox.subspan(message->offset, message->bytes);
    messages_.count(*message);
  }
  // A standard send may complete unheard, and then parts would pile up inside the partner's MPI.
  const auto start = part.last ? MPI_Isend : MPI_Issend;
  start(contents.data(), static_cast<int>(contents.size()), MPI_BYTE, rank, tag, comm_.get(),
        messages_.new_send_request());
}

bool AdjacentExchange::listen() {
  int count = 0;
  if (partners_to_hear_ > 0) {
    MPI_Testsome(static_cast<int>(this_round_.size()), this_round_.data(), &count,
                 completed_.data(), statuses_.data());
  }
  for (int k = 0; k < count; ++k) {
    const int partner = completed_[k];
    const int tag = statuses_[k].MPI_TAG;
    int bytes = 0;
    MPI_Get_count(&statuses_[k], MPI_BYTE, &bytes);
    if (bytes > 0) messages_.put(partners_[partner], tag / 4, std::span(buffer(partner), bytes));
    if ((tag & announcement_flag) != 0) messages_.receive_from(partners_[partner], tag / 4);
    const bool last = (tag & last_flag) != 0;
    post_receive(partner, &(last ? next_round_ : this_round_)[partner]);
    if (last) --partners_to_hear_;
  }
  return closed() && partners_to_hear_ == 0;
}

}  // namespace godwit
