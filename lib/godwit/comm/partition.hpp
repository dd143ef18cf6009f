#pragma once

#include <algorithm>
#include <cstdint>

namespace godwit {

/// The indices [0, count) in consecutive blocks, one for each rank, whose sizes differ by at
/// most 1.
struct Partition {
  /// A rank's block is [begin(rank), begin(rank + 1)).
  constexpr std::int64_t begin(std::int64_t rank) const {
    return rank * (count / ranks) + std::min(rank, count % ranks);
  }

  constexpr std::int64_t size(int rank) const { return begin(rank + 1) - begin(rank); }

  constexpr int owner(std::int64_t index) const {
    const std::int64_t small = count / ranks;
    const std::int64_t in_large_blocks = count % ranks * (small + 1);
    return static_cast<int>(index < in_large_blocks
                                ? index / (small + 1)
                                : count % ranks + (index - in_large_blocks) / small);
  }

  /// Calls `work(first, size)` for a rank's block in batches. Every rank makes the same number of
  /// calls, the last perhaps with a size of 0, so `work` may be collective.
  template <class Work>
  void for_each_batch(int rank, std::int64_t batch, const Work& work) const {
    for (std::int64_t done = 0; done < size(0); done += batch) {
      work(begin(rank) + done, std::min(size(rank) - done, batch));
    }
  }

  std::int64_t count;
  int ranks;
};

}  // namespace godwit
