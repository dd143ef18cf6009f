// What a formula needs in order to serve any number type `Real`: `double` in a kernel that takes
// one item a thread, or a SIMD vector of doubles in a CPU's tuned kernel. Every operation is one
// that IEEE 754 rounds exactly, so both give the same bits. Nothing in this folder uses Kokkos.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

/// On a function that kernels call, on the host or on a device. It is inlined, and on a CPU so are
/// the lambdas that it calls.
#if defined(__CUDACC__) || defined(__HIP__)
#define GODWIT_INLINE __attribute__((host, device, always_inline)) inline
#elif defined(__SANITIZE_ADDRESS__)
#define GODWIT_INLINE inline  // A flattened kernel with all its checks takes gigabytes to compile.
#else
#define GODWIT_INLINE __attribute__((always_inline, flatten)) inline
#endif

namespace godwit {

/// The standard's functions that kernels may call. A SIMD type brings its own of the same names.
inline namespace portable {
using std::bit_cast;
using std::fabs;
using std::floor;
using std::sqrt;
}  // namespace portable

/// `?:` as a function, which a SIMD type can overload.
GODWIT_INLINE double select(bool condition, double if_true, double if_false) {
  return condition ? if_true : if_false;
}

/// Whether a condition holds for any of the numbers in a `Real`.
GODWIT_INLINE bool any(bool condition) { return condition; }

/// `&&` without its short circuit, whose branches would keep a loop from being vectorised.
template <class Condition, class... More>
GODWIT_INLINE constexpr Condition all(const Condition& first, const Condition& second,
                                      const More&... more) {
  return static_cast<Condition>(((first & second) & ... & more));
}

/// `Whole<Real>` has a 64-bit integer for each number in a `Real`.
template <class Real>
struct WholeOf {
  using Type = std::int64_t;
};
template <class Real>
using Whole = typename WholeOf<Real>::Type;

/// For a magnitude below 2^51. Adding 1.5 * 2^52 leaves the rounded integer in the low bits. Unlike
/// a conversion, that vectorises without AVX-512.
inline constexpr double integer_shift = 0x1.8p52;
GODWIT_INLINE std::int64_t nearest_integer(double x) {
  return static_cast<std::int64_t>(bit_cast<std::uint64_t>(x + integer_shift) -
                                   bit_cast<std::uint64_t>(integer_shift));
}
template <class Real>
GODWIT_INLINE Whole<Real> nearest_integer(const Real& x) {
  return std::bit_cast<Whole<Real>>(x + integer_shift) - bit_cast<std::int64_t>(integer_shift);
}

/// From `a` at 0 to `b` at 1.
template <class Value, class Real>
GODWIT_INLINE Value mix(const Value& a, const Value& b, const Real& t) {
  return a + t * (b - a);
}

/// Calls `body(k)` for k in [0, Count), spelled out: a loop inside another keeps that one from
/// being vectorised.
template <int Count, class Body>
GODWIT_INLINE constexpr void unroll(const Body& body) {
  if constexpr (Count > 0) {
    unroll<Count - 1>(body);
    body(Count - 1);
  }
}

}  // namespace godwit
