// The routing of Bruck's all-to-all (Bruck, Ho, Kipnis, Upfal and Weathersby, 1997). The distance
// from a rank up to a destination, modulo P, is written in base k, and each hop covers one digit.
// Whatever the pattern and P, a rank sends to at most (k - 1) ceil(log_k P) others, and receives
// from as many.
#pragma once

#include <cstdint>

namespace godwit {

inline constexpr int hop_bits = 3;
inline constexpr int hop_radix = 1 << hop_bits;  // k

/// The most hops that any item takes.
constexpr int hop_count(int ranks) {
  int hops = 0;
  for (std::int64_t reach = 1; reach < ranks; reach *= hop_radix) ++hops;
  return hops;
}

constexpr int distance_up(int rank, int destination, int ranks) {
  return destination - rank + (destination < rank ? ranks : 0);
}

/// Where an item goes next: by the lowest digit of its distance that is not 0.
constexpr int next_hop(int rank, int destination, int ranks) {
  const std::int64_t distance = distance_up(rank, destination, ranks);
  std::int64_t digit = hop_radix - 1;
  while (distance != 0 && (distance & digit) == 0) digit <<= hop_bits;
  const std::int64_t next = rank + (distance & digit);
  return static_cast<int>(next < ranks ? next : next - ranks);
}

}  // namespace godwit
