#pragma once

#include <cstdint>

namespace godwit {

/// A 128-bit integer sum beside the largest of some magnitudes. Neither depends on the order of
/// its terms, so threads and ranks may combine tallies in any order and get the same bits.
struct Tally {
  std::uint64_t low = 0;
  std::int64_t high = 0;
  double max = 0;

  static constexpr Tally of(std::int64_t term, double magnitude = 0) {
    return {static_cast<std::uint64_t>(term), term < 0 ? -1 : 0, magnitude};
  }

  /// For hashes, which are added modulo 2^64 and read back from `low`.
  static constexpr Tally of_hash(std::uint64_t hash) { return {hash, 0, 0}; }

  constexpr Tally& operator+=(const Tally& other) {
    const std::uint64_t sum = low + other.low;
    high += other.high + (sum < low ? 1 : 0);
    low = sum;
    max = other.max > max ? other.max : max;
    return *this;
  }

  friend constexpr Tally operator+(Tally a, const Tally& b) { return a += b; }

  /// The sum, where it is known to fit in 64 bits.
  constexpr std::int64_t count() const { return static_cast<std::int64_t>(low); }

  /// The sum, rounded.
  constexpr double sum() const {
    // Reading the low word as signed keeps a small negative sum from cancelling to nothing.
    return static_cast<double>(high + (count() < 0 ? 1 : 0)) * 0x1p64 +
           static_cast<double>(count());
  }
};

}  // namespace godwit
