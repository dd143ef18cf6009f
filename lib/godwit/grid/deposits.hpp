#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "godwit/device/chunks.hpp"
#include "godwit/grid/field.hpp"

namespace godwit {

/// Lets a kernel over particles add to a field of `Deposits`.
///
/// An atomic addition costs a CPU several plain ones. So each thread has a stretch of the field to
/// itself, which is where its share of the particles lies if they are sorted and evenly spread.
/// What it adds elsewhere goes atomically to a second field.
struct Depositor {
  /// The depositor of the thread that has a chunk.
  KOKKOS_FORCEINLINE_FUNCTION Depositor for_chunk(const Chunk& chunk) const {
    const auto word = [&](std::int64_t particle) {
      if (particle == 0) return std::int64_t{0};
      if (particle == particles) return std::int64_t{std::ssize(own)};
      return begin + static_cast<std::int64_t>(static_cast<double>(particle) * words_per_particle);
    };
    return {own, contested, word(chunk.share_first), word(chunk.share_last), particles, 0};
  }

  /// Calls `terms(add)`, in which `add(offset, array)` adds to the field's words from `at + offset`
  /// on. None is past `at + reach`.
  template <class Terms>
  KOKKOS_FORCEINLINE_FUNCTION void add(std::int64_t at, std::int64_t reach,
                                       const Terms& terms) const {
    if (one_thread || (!on_gpu && begin <= at && at + reach < end)) {
      const auto words = own.subspan(at);
      terms([&](std::int64_t offset, const auto& some) {
        auto sums = some;  // All are read before any is written, so that one instruction can do it.
        for (std::size_t k = 0; k < sums.size(); ++k) sums[k] += words[offset + k];
        for (std::size_t k = 0; k < sums.size(); ++k) words[offset + k] = sums[k];
      });
    } else {
      terms([&](std::int64_t offset, const auto& some) {
        for (std::size_t k = 0; k < some.size(); ++k)
          fetch_add(contested[at + offset + k], some[k]);
      });
    }
  }

  std::span<std::int64_t> own;
  std::span<std::int64_t> contested;
  std::int64_t begin;  // of the block's words, or of one thread's
  std::int64_t end;
  std::int64_t particles;
  double words_per_particle;
};

/// A field of fixed-point sums over particles.
class Deposits {
 public:
  /// The memory for each component of a cell.
  static constexpr int bytes = one_thread || on_gpu ? 8 : 16;

  Deposits(const std::string& name, const Box& block, const Int3& ghost_width, int components);

  /// Complete once `finish` has been called.
  FieldView<std::int64_t> sums() const { return sums_.view(); }

  void clear() const { sums_.clear(); }
  /// For one kernel over the particles [0, count).
  Depositor depositor(std::int64_t count) const;
  /// Call it after the last such kernel.
  void finish() const;

 private:
  Box block_;
  Field<std::int64_t> sums_;
  Field<std::int64_t> contested_;  // empty unless there are several CPU threads
};

}  // namespace godwit
