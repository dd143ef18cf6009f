#pragma once

#include <algorithm>
#include <cstdint>

#include "godwit/comm/partition.hpp"

namespace godwit {

/// How many values of a dataset a rank reads or writes in one request: all of a short share, and
/// an eighth of a long one, up to 128 MB. So requests are few, and their buffers are small.
constexpr std::int64_t request_length(const Partition& shares) {
  return std::clamp<std::int64_t>((shares.size(0) + 7) / 8, 1 << 18, 1 << 24);
}

/// Calls `work(first, count)` for each request in a rank's even share of a dataset. Every rank
/// makes the same number of calls, so `work` may be collective.
template <class Work>
void for_each_request(const Partition& shares, int rank, const Work& work) {
  shares.for_each_batch(rank, request_length(shares), work);
}

}  // namespace godwit
