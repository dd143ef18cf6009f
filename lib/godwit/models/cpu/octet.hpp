// Eight values that belong to one cell or one particle, and fill a cache line.
#pragma once

#include "godwit/models/cpu/simd.hpp"

namespace godwit::cpu {

template <class T>
struct Octet {
  using Part = xsimd::batch<T>;
  static constexpr int count = 8 / width;

  Octet() = default;
  GODWIT_INLINE explicit Octet(T value) {
    unroll<count>([&](int p) { parts[p] = Part(value); });
  }

  template <class Value>
  GODWIT_INLINE static Octet from_parts(const Value& value) {
    Octet result;
    unroll<count>([&](int p) { result.parts[p] = value(p); });
    return result;
  }
  GODWIT_INLINE static Octet load(const T* values) {
    return from_parts(
        [&](int p) { return Part::load_unaligned(values + std::ptrdiff_t{p} * width); });
  }
  GODWIT_INLINE void store(T* values) const {
    unroll<count>([&](int p) { parts[p].store_unaligned(values + std::ptrdiff_t{p} * width); });
  }
  GODWIT_INLINE void add_to(T* sums) const { (load(sums) + *this).store(sums); }

  GODWIT_INLINE Octet operator+(const Octet& other) const {
    return from_parts([&](int p) { return parts[p] + other.parts[p]; });
  }
  GODWIT_INLINE Octet operator*(const Octet& other) const {
    return from_parts([&](int p) { return parts[p] * other.parts[p]; });
  }

  std::array<Part, count> parts;
};

using godwit::nearest_integer;
GODWIT_INLINE Octet<std::int64_t> nearest_integer(const Octet<double>& x) {
  return Octet<std::int64_t>::from_parts([&](int p) { return nearest_integer(x.parts[p]); });
}

/// Chooses, for each of the eight values, one of two numbers.
class OctetChoice {
 public:
  template <class First>
  GODWIT_INLINE explicit OctetChoice(const First& takes_first) {
    unroll<Octet<double>::count>([&](int p) {
      masks_[p] = from_lanes([&](int k) { return takes_first(p * width + k) ? 1.0 : 0.0; }) > 0.0;
    });
  }

  GODWIT_INLINE Octet<double> operator()(double first, double second) const {
    return Octet<double>::from_parts(
        [&](int p) { return select(masks_[p], Simd(first), Simd(second)); });
  }

 private:
  std::array<xsimd::batch_bool<double>, Octet<double>::count> masks_;
};

template <int Bit>
constexpr int lower_blocks(int k) {
  return (k & Bit) == 0 ? k : width + k - Bit;
}
template <int Bit>
constexpr int upper_blocks(int k) {
  return lower_blocks<Bit>(k) + Bit;
}

/// Exchanges one bit of a value's lane with the same bit of its vector's index.
template <int Bit, class Batch>
GODWIT_INLINE void exchange_blocks(std::array<Batch, 8>& vectors) {
  if constexpr (Bit < width) {
    unroll<8>([&](int n) {
      if ((n & Bit) != 0) return;
      const Batch lower = shuffle<lower_blocks<Bit>>(vectors[n], vectors[n | Bit]);
      vectors[n | Bit] = shuffle<upper_blocks<Bit>>(vectors[n], vectors[n | Bit]);
      vectors[n] = lower;
    });
  }
}

/// Transposes each square of `width` vectors.
template <class Batch>
GODWIT_INLINE void transpose(std::array<Batch, 8>& vectors) {
  exchange_blocks<1>(vectors);
  exchange_blocks<4>(vectors);
  exchange_blocks<2>(vectors);
}

/// From the vectors `value(n)` for n in [0, 8), calls `take(lane, octet)` for each lane.
template <class Value, class Take>
GODWIT_INLINE void to_octets(const Value& value, const Take& take) {
  using Batch = decltype(value(0));
  std::array<Batch, 8> vectors;
  unroll<8>([&](int n) { vectors[n] = value(n); });
  transpose(vectors);
  unroll<width>([&](int lane) {
    take(lane, Octet<typename Batch::value_type>::from_parts(
                   [&](int p) { return vectors[p * width + lane]; }));
  });
}

/// The inverse: eight vectors from `width` octets.
GODWIT_INLINE std::array<Simd, 8> from_octets(const Octet<double>* octets) {
  std::array<Simd, 8> vectors;
  unroll<8>([&](int n) { vectors[n] = octets[n % width].parts[n / width]; });
  transpose(vectors);
  return vectors;
}

}  // namespace godwit::cpu
