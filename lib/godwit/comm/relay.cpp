#include "godwit/comm/relay.hpp"

#include <numeric>

namespace godwit {
namespace {

using Counts = std::array<std::size_t, hop_radix>;

Counts count_digits(std::span<const std::uint8_t> digits, int kinds) {
  Counts counts{};
  for (int digit = 0; digit < kinds; ++digit) {  // A pass for each vectorises.
    counts[digit] = std::ranges::count(digits, static_cast<std::uint8_t>(digit));
  }
  return counts;
}

}  // namespace

Route Relay::plan(std::span<const int> destinations) {
  const int rank = comm_.rank();
  const int ranks = comm_.size();
  Route route;
  route.departures_ = destinations.size();
  route.hops_.resize(hop_count(ranks));
  std::array<LargeVector<int>, 2> onward;  // the destinations of the items after a hop, by turns
  for (int h = 0; h < std::ssize(route.hops_); ++h) {
    Route::Hop& hop = route.hops_[h];
    const int shift = h * hop_bits;
    hop.digits.resize(destinations.size());
    std::ranges::transform(destinations, hop.digits.begin(), [=](int destination) {
      return distance_up(rank, destination, ranks) >> shift & (hop_radix - 1);
    });

    const Counts out = count_digits(hop.digits, std::min(hop_radix, ((ranks - 1) >> shift) + 1));
    Counts in{out[0]};
    Offsets one_each{};
    std::iota(one_each.begin(), one_each.end(), 0);
    swap(h, Way::up, sizeof(std::size_t), out.data(), one_each, in.data(), one_each);
    std::partial_sum(out.begin() + 1, out.end(), hop.out.begin() + 2);
    std::partial_sum(in.begin(), in.end(), hop.in.begin() + 1);

    if (h + 1 == std::ssize(route.hops_)) break;
    reuse(onward[h % 2], hop.in.back());
    hop_forward(hop, h, destinations.data(), onward[h % 2].data());
    destinations = onward[h % 2];
  }
  return route;
}

// Both sides know every length, and messages between two ranks keep their order, so one tag serves.
void Relay::swap(int hop, Way way, std::size_t item_bytes, const void* sent, const Offsets& sent_at,
                 void* received, const Offsets& received_at) {
  const std::int64_t ranks = comm_.size();
  const std::int64_t stride = std::int64_t{1} << hop * hop_bits;
  const auto start = [&](const auto& call, auto* bytes, const Offsets& at, Way towards) {
    for (int digit = 1; digit < hop_radix && digit * stride < ranks; ++digit) {
      const std::int64_t distance = towards == Way::up ? digit * stride : ranks - digit * stride;
      const auto partner = static_cast<int>((comm_.rank() + distance) % ranks);
      const std::size_t end = at[digit + 1] * item_bytes;
      for (std::size_t begin = at[digit] * item_bytes; begin < end; begin += piece_bytes_) {
        const auto piece = static_cast<int>(std::min<std::size_t>(piece_bytes_, end - begin));
        call(bytes + begin, piece, MPI_BYTE, partner, 0, comm_.get(), &requests_.emplace_back());
      }
    }
  };
  requests_.clear();
  start(MPI_Irecv, static_cast<std::byte*>(received), received_at,
        way == Way::up ? Way::down : Way::up);
  start(MPI_Isend, static_cast<const std::byte*>(sent), sent_at, way);
  if (requests_.empty()) return;
  MPI_Waitall(static_cast<int>(requests_.size()), requests_.data(), MPI_STATUSES_IGNORE);
}

}  // namespace godwit
