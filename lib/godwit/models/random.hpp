#pragma once

#include <array>
#include <cstdint>

#include "godwit/device/backend.hpp"
#include "godwit/math/exact_math.hpp"

#define R123_CUDA_DEVICE KOKKOS_FUNCTION
#define R123_USE_SSE 0
#include <Random123/threefry.h>

namespace godwit {

/// Random numbers that are a function of the seed, an id and a stream, and so do not depend on
/// which rank or thread draws them, or when. Each use has a stream of its own.
class Random {
 public:
  KOKKOS_INLINE_FUNCTION Random(std::uint64_t seed, std::uint64_t stream)
      : seed_(seed), stream_(stream) {}

  /// Four numbers, uniform in [0, 1).
  KOKKOS_FORCEINLINE_FUNCTION std::array<double, 4> uniform(std::uint64_t id) const {
    const threefry4x64_ctr_t bits = threefry4x64_R(20, {{id, stream_, 0, 0}}, {{seed_, 0, 0, 0}});
    return {unit(bits.v[0]), unit(bits.v[1]), unit(bits.v[2]), unit(bits.v[3])};
  }

  /// Four standard normal numbers, by the Box-Muller transform. None is beyond 8.5.
  KOKKOS_FORCEINLINE_FUNCTION std::array<double, 4> normal(std::uint64_t id) const {
    const auto u = uniform(id);
    const double a = portable::sqrt(-2 * exact::log(1 - u[0]));
    const double b = portable::sqrt(-2 * exact::log(1 - u[2]));
    return {a * exact::cos_turns(u[1]), a * exact::sin_turns(u[1]), b * exact::cos_turns(u[3]),
            b * exact::sin_turns(u[3])};
  }

 private:
  static KOKKOS_FORCEINLINE_FUNCTION double unit(std::uint64_t bits) {
    constexpr std::uint64_t one = 0x3ff0000000000000;
    return portable::bit_cast<double>(one | bits >> 12) - 1;
  }

  std::uint64_t seed_;
  std::uint64_t stream_;
};

}  // namespace godwit
