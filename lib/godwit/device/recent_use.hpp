#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "godwit/device/buffer.hpp"

namespace godwit {

/// Says when a buffer should give its memory back: steady traffic keeps it, and a burst does not.
class RecentUse {
 public:
  void note(std::int64_t bytes) { recent_ = std::max(recent_, bytes); }

  /// Whether a buffer is large, and much of it was not used both since the last call and before it.
  bool is_wasteful(std::size_t buffer_bytes) {
    const std::int64_t steady = std::min(recent_, earlier_);
    earlier_ = std::exchange(recent_, 0);
    return std::cmp_greater(buffer_bytes, 4 * steady + harmless_bytes);
  }

 private:
  std::int64_t recent_ = 0;
  std::int64_t earlier_ = 0;
};

}  // namespace godwit
