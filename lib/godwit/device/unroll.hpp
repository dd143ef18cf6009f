#pragma once

namespace godwit {

/// Calls `body(k)` for k in [0, Count), spelled out: a loop inside another keeps that one from
/// being vectorised.
template <int Count, class Body>
constexpr void unroll(const Body& body) {
  if constexpr (Count > 0) {
    unroll<Count - 1>(body);
    body(Count - 1);
  }
}

}  // namespace godwit
