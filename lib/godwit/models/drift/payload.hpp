// The words that bring a drift particle up to `drift.particle_bytes`. They stand for the attributes
// of another code: a step moves them between ranks, and never changes them.
#pragma once

#include <cstdint>

#include "godwit/comm/hash.hpp"
#include "godwit/device/loops.hpp"
#include "godwit/models/drift/kernels.hpp"

namespace godwit::drift {

inline constexpr int payload_column = weight_column + 1;

/// A number in [0, 1). Files hold it as a `double`, so it must not be just any pattern of bits.
KOKKOS_FORCEINLINE_FUNCTION double payload_value(std::uint64_t id, int component) {
  return static_cast<double>(hash(hash_id(id), component) >> 11) * 0x1p-53;
}

inline void fill_payload(const Particles& store) {
  const Columns particles = store.columns();
  for (int column = payload_column; column < particles.count; ++column) {
    for_each_independent(
        "drift: fill the payload", store.size(), KOKKOS_LAMBDA(std::int64_t i) {
          particles(column, i) = payload_value(particles.id(i), column - payload_column);
        });
  }
}

/// Counts this rank's words of payload that are not those of their particle's id.
inline Tally count_wrong_payload(const Particles& store) {
  const Columns particles = store.columns();
  Tally wrong;
  for (int column = payload_column; column < particles.count; ++column) {
    wrong += tally(
        "check: the payload", store.size(), KOKKOS_LAMBDA(std::int64_t i) {
          const double expected = payload_value(particles.id(i), column - payload_column);
          return Tally::of(particles(column, i) == expected ? 0 : 1);
        });
  }
  return wrong;
}

}  // namespace godwit::drift
