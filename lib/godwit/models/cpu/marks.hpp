// Filters a list without branches: one loop marks its entries, and another keeps the marked ones.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>

#include "godwit/models/cpu/simd.hpp"

namespace godwit::cpu {

/// Not 0 if a condition holds in any lane.
GODWIT_INLINE int lanes_set(const xsimd::batch_bool<double>& condition) {
#ifdef __AVX512F__
  return static_cast<__mmask8>(condition);
#else
  return any(condition) ? 1 : 0;
#endif
}

/// Copies each value whose mark is not 0, with `lane` in its low bits, and returns how many there
/// are.
GODWIT_INLINE std::size_t keep_marked(const int* values, const int* marks, std::size_t count,
                                      int lane, int* kept) {
  std::size_t length = 0;
#ifdef __AVX512F__
  for (std::size_t k = 0; k < count; k += 16) {
    const auto present = static_cast<__mmask16>((1U << std::min<std::size_t>(count - k, 16)) - 1);
    const __m512i mark = _mm512_maskz_loadu_epi32(present, marks + k);
    const __mmask16 keep = _mm512_test_epi32_mask(mark, mark);
    const __m512i named =
        _mm512_or_si512(_mm512_maskz_loadu_epi32(present, values + k), _mm512_set1_epi32(lane));
    _mm512_mask_storeu_epi32(kept + length, present, _mm512_maskz_compress_epi32(keep, named));
    length += std::popcount(keep);
  }
#else
  for (std::size_t k = 0; k < count; ++k) {
    const bool keep = marks[k] != 0;
    kept[length] = values[k] | lane;
    length += keep ? 1 : 0;
  }
#endif
  return length;
}

}  // namespace godwit::cpu
