// The number type with which the CPU's tuned kernels call the models' formulas.
#pragma once

#include <array>
#include <cstdint>
#include <utility>

// GCC 12 takes the undefined operands in its own AVX-512 intrinsics for mistakes.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#pragma GCC diagnostic ignored "-Wuninitialized"
#include <xsimd/xsimd.hpp>
#pragma GCC diagnostic pop

#include "godwit/device/loops.hpp"
#include "godwit/grid/grid_view.hpp"
#include "godwit/particles/particles.hpp"

/// On a lambda that is called so often that GCC would not inline it, even in a flattened function.
#define GODWIT_INLINE_LAMBDA __attribute__((always_inline))

namespace godwit::cpu {

/// As many numbers as the processor takes at once.
using Simd = xsimd::batch<double>;
using SimdWhole = xsimd::batch<std::int64_t>;
using Simd3 = Vector3<Simd>;
inline constexpr int width = Simd::size;

}  // namespace godwit::cpu

template <>
struct godwit::WholeOf<godwit::cpu::Simd> {
  using Type = godwit::cpu::SimdWhole;
};

namespace godwit::cpu {

/// Calls `body(j)` for the first lane of each vector in a chunk.
template <class Body>
GODWIT_INLINE void for_each_vector(const Body& body, int length = chunk_size) {
#pragma GCC unroll 1
  for (int j = 0; j < length; j += width) body(j);
}

/// A value for each particle of a chunk, which one loop leaves for the next.
template <class T>
struct alignas(Simd) Lanes : std::array<T, chunk_size> {
  GODWIT_INLINE xsimd::batch<T> load(int j) const {
    return xsimd::batch<T>::load_aligned(this->data() + j);
  }
  GODWIT_INLINE void store(int j, const xsimd::batch<T>& values) {
    values.store_aligned(this->data() + j);
  }
};

struct VectorLanes {
  GODWIT_INLINE Simd3 load(int j) const {
    return {axes[0].load(j), axes[1].load(j), axes[2].load(j)};
  }
  GODWIT_INLINE void store(int j, const Simd3& v) {
    for_each_axis([&](int d) { axes[d].store(j, v[d]); });
  }
  GODWIT_INLINE Real3 operator[](int j) const { return {axes[0][j], axes[1][j], axes[2][j]}; }

  std::array<Lanes<double>, 3> axes;
};

/// Collects a condition over the vectors of a chunk, as one bit for each particle.
class LaneMask {
 public:
  GODWIT_INLINE void set(int j, const xsimd::batch_bool<double>& condition) {
    bits_ = bits_ | select(condition, Simd::load_unaligned(&bit_of_lane[j]), Simd(0.0));
  }

  GODWIT_INLINE std::uint64_t bits() const {
    std::uint64_t all_lanes = 0;
    for (const auto lane : std::bit_cast<std::array<std::uint64_t, width>>(bits_))
      all_lanes |= lane;
    return all_lanes;
  }

 private:
  static constexpr std::array<double, chunk_size> bit_of_lane = [] {
    std::array<double, chunk_size> bits{};
    for (int j = 0; j < chunk_size; ++j) bits[j] = std::bit_cast<double>(std::uint64_t{1} << j);
    return bits;
  }();

  Simd bits_ = Simd(0.0);
};

/// The particles [first, first + chunk_size) of a store. `j` counts from the first.
struct ParticleChunk {
  GODWIT_INLINE Simd load(int column, int j) const {
    return Simd::load_unaligned(&columns(column, first + j));
  }
  GODWIT_INLINE void store(int column, int j, const Simd& values) const {
    values.store_unaligned(&columns(column, first + j));
  }
  GODWIT_INLINE Simd3 load_vector(int column, int j) const {
    return {load(column, j), load(column + 1, j), load(column + 2, j)};
  }
  GODWIT_INLINE void store_vector(int column, int j, const Simd3& v) const {
    for_each_axis([&](int d) { store(column + d, j, v[d]); });
  }
  GODWIT_INLINE Simd3 positions(int j) const { return load_vector(position_column, j); }

  /// Asks for one vector of a column, two chunks ahead. Spread over a kernel's loops like this, the
  /// requests do not wait for each other.
  GODWIT_INLINE void fetch_ahead(int column, int j) const {
    prefetch(&columns(column, first), 2 * chunk_size + j);
  }

  Columns columns;
  std::int64_t first;
  int length = chunk_size;  // less only for a kernel that `takes_short_chunks`
};

/// Sorted particles go through a tile layer by layer, and will soon need the cells that this asks
/// for.
template <class T>
GODWIT_INLINE void fetch_later_layer(const Cell<T>& cell) {
  prefetch(cell.values, 2 * cell.next[2] + cell.next[1]);
}

/// The compiler's own vector type, for an operation that xsimd 8 lacks.
using Doubles = double __attribute__((vector_size(sizeof(Simd))));

/// The vector whose lane k is lane `Pick(k)` of `a` followed by `b`.
template <auto Pick, class Batch>
GODWIT_INLINE Batch shuffle(const Batch& a, const Batch& b) {
  return [&]<int... Lane>(std::integer_sequence<int, Lane...>) {
    return std::bit_cast<Batch>(__builtin_shufflevector(std::bit_cast<Doubles>(a),
                                                        std::bit_cast<Doubles>(b), Pick(Lane)...));
  }(std::make_integer_sequence<int, width>());
}

/// The vector whose lane k is `value(k)`. It is faster than a CPU's instruction for gathering.
template <class Value>
GODWIT_INLINE Simd from_lanes(const Value& value) {
  return [&]<int... Lane>(std::integer_sequence<int, Lane...>) GODWIT_INLINE_LAMBDA {
    return std::bit_cast<Simd>(Doubles{value(Lane)...});
  }(std::make_integer_sequence<int, width>());
}

constexpr int even_lane(int k) { return 2 * k; }
constexpr int odd_lane(int k) { return 2 * k + 1; }
constexpr int first_pairs(int k) { return k / 2 + k % 2 * width; }
constexpr int last_pairs(int k) { return first_pairs(k) + width / 2; }

}  // namespace godwit::cpu
