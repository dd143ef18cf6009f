#pragma once

#include <cstdint>

namespace godwit {

/// Folds a word into a running hash. For either argument fixed it is one-to-one in the other, so
/// a change in any one word always changes the result. The constants are SplitMix64's.
constexpr std::uint64_t hash(std::uint64_t running, std::uint64_t word) {
  std::uint64_t h = (running ^ word) + 0x9e3779b97f4a7c15;
  h = (h ^ h >> 30) * 0xbf58476d1ce4e5b9;
  h = (h ^ h >> 27) * 0x94d049bb133111eb;
  return h ^ h >> 31;
}

/// What an id adds to the sum that shows whether any id was lost or doubled.
constexpr std::uint64_t hash_id(std::uint64_t id) { return hash(0, id); }

}  // namespace godwit
