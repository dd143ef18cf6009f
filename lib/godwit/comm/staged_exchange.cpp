#include "godwit/comm/staged_exchange.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "godwit/comm/partition.hpp"

namespace godwit {

// Segments are whole powers of k, so the later stages stay within nodes of such a size.
StagedExchange::StagedExchange(const Communicator& comm, const ExchangeOptions& options)
    : SparseExchange(comm),
      comm_(comm.duplicate()),
      by_segment_(std::min(options.fan_out, comm.size())) {
  for (Communicator ranks = comm.duplicate(); ranks.size() > 1;
       ranks = ranks.split_at_power(options.fan_out)) {
    const int length = largest_power_below(ranks.size(), options.fan_out);
    stages_.push_back({PointToPoint(ranks, options.piece_bytes), comm.rank() - ranks.rank(), length,
                       (ranks.size() - 1) / length + 1});
  }
}

std::span<const Message> StagedExchange::complete(const Round& round) {
  const bool fixed = fixed_partners_suffice(round.sends);
  held_.clear();
  for (const Message& message : round.sends) {
    held_.push_back({{comm_.rank(), message.rank, message.bytes}, &round.outbox[message.offset]});
  }
  for (Stage& stage : stages_) {
    group_by_segment(stage);
    messages_.clear();
    if (fixed || stage.segment_length == 1) {
      send_to_fixed_partners(stage);
    } else {
      send_even_shares(stage);
    }
    unpack(stage.messages.finish());
  }

  // All that is held now is for this rank.
  std::int64_t bytes = 0;
  for (const Fragment& fragment : held_) bytes += fragment.address.bytes;
  round.inbox->make_room(bytes);
  const std::span<std::byte> room = round.inbox->room();
  messages_.clear();
  for (const auto& [address, data] : held_) {
    const std::int64_t end = total_bytes(messages_);
    if (messages_.empty() || messages_.back().rank != address.origin) {
      messages_.push_back({address.origin, end, 0});
    }
    std::memcpy(&room[end], data, address.bytes);
    messages_.back().bytes += address.bytes;
  }
  return messages_;
}

// With fixed partners a rank holds about P messages at most. That is harmless if so many of the
// longest are small, or are not much more than the fullest rank sends anyway.
bool StagedExchange::fixed_partners_suffice(std::span<const Message> sends) const {
  constexpr std::int64_t small_bytes = 256 << 10;
  constexpr std::int64_t overload = 4;
  if (comm_.size() <= std::ssize(by_segment_)) return true;  // There is only the last stage.
  std::array<std::int64_t, 2> most{longest(sends), 0};
  for (const Message& message : sends) most[1] += message.bytes;
  MPI_Allreduce(MPI_IN_PLACE, most.data(), 2, MPI_INT64_T, MPI_MAX, comm_.get());
  return most[0] <= std::max(small_bytes, overload * most[1]) / comm_.size();
}

void StagedExchange::group_by_segment(const Stage& stage) {
  for (std::vector<Fragment>& fragments : by_segment_) fragments.clear();
  for (const Fragment& fragment : held_) {
    const int segment = (fragment.address.destination - stage.first) / stage.segment_length;
    by_segment_[segment].push_back(fragment);
  }
}

// A rank's partner in a segment is its own number modulo that segment's length. The partner gets a
// message even if that is empty, and so knows how many will come.
void StagedExchange::send_to_fixed_partners(Stage& stage) {
  const int rank = stage.comm().rank();
  const auto partner = [&](int segment) {
    const int first = segment * stage.segment_length;
    const int length = stage.length_of(segment);
    return first + ((rank - first) % length + length) % length;
  };
  const int own = rank / stage.segment_length;
  // Each rank starts with another segment, so that they do not all write to one at a time.
  for (int step = 1; step <= stage.segments; ++step) {
    const int segment = (own + step) % stage.segments;
    const int receiver = partner(segment);
    messages_.push_back({receiver, total_bytes(messages_), 0});
    for (const Fragment& fragment : by_segment_[segment]) append(receiver, fragment);
  }
  post_sends(stage);

  const int length = stage.length_of(own);
  int senders = rank / length + (stage.comm().size() - 1 - rank) / length;
  while (senders > 0) {
    if (stage.messages.receive_any()) --senders;
  }
}

// The bytes that all ranks hold for a segment are laid end to end, and its ranks take even shares.
// A rank therefore knows how many bytes will come to it.
void StagedExchange::send_even_shares(Stage& stage) {
  sum_volumes(stage);
  const auto shares_of = [&](int segment) {
    return Partition{totals_[segment], stage.length_of(segment)};
  };
  for (int segment = 0; segment < stage.segments; ++segment) {
    const Partition shares = shares_of(segment);
    std::int64_t position = before_[segment];
    for (Fragment rest : by_segment_[segment]) {
      while (rest.address.bytes > 0) {
        const int receiver = shares.owner(position);
        Fragment part = rest;
        part.address.bytes = std::min(rest.address.bytes, shares.begin(receiver + 1) - position);
        append(segment * stage.segment_length + receiver, part);
        position += part.address.bytes;
        rest.data += part.address.bytes;
        rest.address.bytes -= part.address.bytes;
      }
    }
  }
  post_sends(stage);

  const int rank = stage.comm().rank();
  std::int64_t due = shares_of(rank / stage.segment_length).size(rank % stage.segment_length);
  for (std::int64_t read = 0; due > 0;) {
    if (stage.messages.receive_any() || !stage.messages.receives_complete()) continue;
    while (read < stage.messages.arrived(0)) {
      Address address{};
      std::memcpy(&address, &inbox_.room()[read], sizeof(Address));
      due -= address.bytes;
      read += static_cast<std::int64_t>(sizeof(Address)) + address.bytes;
    }
  }
}

// Open MPI's MPI_Scan is a chain through all ranks. This takes log P steps, in which each rank
// doubles the reach of two sums: over the ranks up to it, and over the ranks from it on.
void StagedExchange::sum_volumes(const Stage& stage) {
  const Communicator& comm = stage.comm();
  const int count = stage.segments;
  before_.assign(count, 0);
  totals_.assign(count, 0);
  partial_sums_.resize(4 * static_cast<std::size_t>(count));
  std::int64_t* const up_to = partial_sums_.data();
  std::int64_t* const onward = up_to + count;
  std::int64_t* const from_below = onward + count;
  std::int64_t* const from_above = from_below + count;
  for (int s = 0; s < count; ++s) {
    up_to[s] = 0;
    for (const Fragment& fragment : by_segment_[s]) up_to[s] += fragment.address.bytes;
    onward[s] = up_to[s];
  }
  for (int distance = 1; distance < comm.size(); distance *= 2) {
    const int below = comm.rank() >= distance ? comm.rank() - distance : MPI_PROC_NULL;
    const int above = comm.size() - comm.rank() > distance ? comm.rank() + distance : MPI_PROC_NULL;
    std::fill_n(from_below, 2 * count, 0);
    std::array<MPI_Request, 4> requests{};
    MPI_Irecv(from_below, count, MPI_INT64_T, below, 0, comm.get(), &std::get<0>(requests));
    MPI_Irecv(from_above, count, MPI_INT64_T, above, 0, comm.get(), &std::get<1>(requests));
    MPI_Isend(up_to, count, MPI_INT64_T, above, 0, comm.get(), &std::get<2>(requests));
    MPI_Isend(onward, count, MPI_INT64_T, below, 0, comm.get(), &std::get<3>(requests));
    MPI_Waitall(requests.size(), requests.data(), MPI_STATUSES_IGNORE);
    for (int s = 0; s < count; ++s) {
      before_[s] += from_below[s];
      up_to[s] += from_below[s];
      onward[s] += from_above[s];
    }
  }
  for (int s = 0; s < count; ++s) totals_[s] = before_[s] + onward[s];
}

// The fragments for one receiver come one after another.
void StagedExchange::append(int receiver, const Fragment& fragment) {
  const std::int64_t end = total_bytes(messages_);
  if (messages_.empty() || messages_.back().rank != receiver) {
    messages_.push_back({receiver, end, 0});
  }
  messages_.back().bytes += static_cast<std::int64_t>(sizeof(Address)) + fragment.address.bytes;
  if (total_bytes(messages_) > std::ssize(outbox_)) outbox_.resize(total_bytes(messages_));
  std::memcpy(&outbox_[end], &fragment.address, sizeof(Address));
  std::memcpy(&outbox_[end + sizeof(Address)], fragment.data, fragment.address.bytes);
}

// The fragments that were held lay in the inbox, which may be overwritten from here on.
void StagedExchange::post_sends(Stage& stage) {
  Inbox* const inbox = &inbox_;
  stage.messages.open({&inbox, 1});
  const int rank = stage.comm().rank();
  for (const Message& message : messages_) {
    if (message.rank == rank) {
      stage.messages.put(rank, 0, std::span(outbox_).subspan(message.offset, message.bytes));
    } else {
      stage.messages.send(outbox_, message, 0, PointToPoint::Mode::standard);
    }
    if (message.bytes > 0) traffic_.count(message, rank);
  }
}

// Taking the senders in order keeps together a message that was cut between two of them.
void StagedExchange::unpack(std::span<const Message> received) {
  messages_.assign(received.begin(), received.end());
  std::ranges::sort(messages_, {}, &Message::rank);
  held_.clear();
  for (const Message& message : messages_) {
    for (std::span<const std::byte> rest = inbox_.contents(message); !rest.empty();) {
      Fragment& fragment = held_.emplace_back();
      std::memcpy(&fragment.address, rest.data(), sizeof(Address));
      fragment.data = rest.data() + sizeof(Address);
      rest = rest.subspan(sizeof(Address) + fragment.address.bytes);
    }
  }
}

}  // namespace godwit
