// The CPU's tuned driver. It takes whole chunks of particles through a kernel's `Tuned` form, and
// the few that are left over through the plain kernel itself.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "godwit/math/fixed_point.hpp"
#include "godwit/models/cpu/simd.hpp"
#include "godwit/particles/push.hpp"

namespace godwit::cpu {

/// A kernel for a whole chunk. Each model specialises it, in this folder; the form below serves any
/// other kernel, and leaves it to the compiler to vectorise.
template <class Mover>
struct Tuned {
  /// Calls `finish(j, new positions)` for each vector of the chunk.
  template <class Finish>
  GODWIT_INLINE static void move(const Mover& mover, const ParticleChunk& chunk,
                                 const Finish& finish) {
    const Columns& particles = chunk.columns;
    GODWIT_INDEPENDENT_ITERATIONS
    for (std::int64_t i = chunk.first; i < chunk.first + chunk_size; ++i) {
      particles.set_vector(position_column, i, mover(particles, i, particles.position(i)));
    }
    for_each_vector([&](int j) { finish(j, chunk.positions(j)); });
  }

  GODWIT_INLINE static void run(const Mover& kernel, const ParticleChunk& chunk) {
    for (int j = 0; j < chunk_size; ++j) kernel(chunk.columns, chunk.first + j);
  }

  GODWIT_INLINE static void evaluate(const Mover& term, const ParticleChunk& chunk,
                                     Lanes<double>& terms) {
    for (int j = 0; j < chunk_size; ++j) terms[j] = term(chunk.columns, chunk.first + j);
  }
};

/// Pushes a thread's share, and gathers its leavers at the front of it. Each is swapped there while
/// it is in cache, so a migration reads and refills whole cache lines and not one value in each.
template <class Mover>
struct SharePush {
  GODWIT_INLINE void operator()(std::int64_t first, std::int64_t last) const {
    std::int64_t front = first;
    // A chunk's leavers wait for a few chunks, while the columns that the mover skips are fetched.
    constexpr int lag = 5;
    std::array<std::uint64_t, lag + 1> waiting{};
    for (std::int64_t chunk = first; chunk < last + lag * chunk_size; chunk += chunk_size) {
      for (int k = 0; k < lag; ++k) waiting[k] = waiting[k + 1];
      waiting[lag] =
          chunk + chunk_size <= last ? move_chunk({push.particles, chunk}) : move_rest(chunk, last);
      // Not for the newest chunk, since a branch on its leavers would wait for all its arithmetic.
      fetch(chunk - chunk_size, waiting[lag - 1]);
      for (std::uint64_t left = waiting[0]; left != 0; left &= left - 1) {
        swap(front++, chunk - lag * chunk_size + std::countr_zero(left));
      }
    }
    if (front > first) push.leavers.add(first, front - first);
  }

  /// These three return a bit for each particle that has left the block.
  GODWIT_INLINE std::uint64_t move_chunk(const ParticleChunk& chunk) const {
    LaneMask leaving;
    // A CPU finds these sooner than it would compare each position with the domain's ends.
    Simd3 least = per_axis([&](int d) { return Simd(push.domain[d].lower); });
    Simd3 most = least;
    Tuned<Mover>::move(push.mover, chunk, [&](int j, Simd3 x) {
      for_each_axis([&](int d) {
        x[d] = push.domain[d].wrap_once(x[d]);
        least[d] = xsimd::min(x[d], least[d]);
        most[d] = xsimd::max(x[d], most[d]);
      });
      chunk.store_vector(position_column, j, x);
      leaving.set(j, !push.block.contains(x));
    });
    const bool beyond = any(!(push.domain.contains(least) & push.domain.contains(most)));
    return beyond ? fold_chunk(chunk) : leaving.bits();
  }

  /// The rest of `Axis::apply_boundary`, for a chunk in which some particle is beyond a wall.
  GODWIT_INLINE std::uint64_t fold_chunk(const ParticleChunk& chunk) const {
    LaneMask leaving;
    for_each_vector(
        [&](int j) {
          Simd3 x = chunk.positions(j);
          for_each_axis([&](int d) {
            const Axis& axis = push.domain[d];
            if (axis.boundary == Boundary::absorb || !any(!axis.contains(x[d]))) return;
            const Simd turn = axis.fold(x[d]);
            chunk.store(position_column + d, j, x[d]);
            const int column = push.reflecting_column + d;
            if (push.reflecting_column >= 0) chunk.store(column, j, chunk.load(column, j) * turn);
          });
          leaving.set(j, !push.block.contains(x));
        },
        chunk.length);
    return leaving.bits();
  }

  GODWIT_INLINE std::uint64_t move_rest(std::int64_t first, std::int64_t last) const {
    std::uint64_t left = 0;
    std::int64_t i = first;
    if constexpr (requires { Tuned<Mover>::takes_short_chunks; }) {
      if (last - first >= width) {
        i += (last - first) / width * width;
        left = move_chunk({push.particles, first, static_cast<int>(i - first)});
      }
    }
    for (; i < last; ++i) left |= std::uint64_t{push.move(i)} << (i - first);
    return left;
  }

  GODWIT_INLINE void fetch(std::int64_t chunk, std::uint64_t leavers) const {
    constexpr int few = 6;  // The hardware sees more as a stream, and fetches them itself.
    if (std::popcount(leavers) > few) return;
    for (; leavers != 0; leavers &= leavers - 1) {
      for (int column = id_column; column < push.particles.count; ++column) {
        prefetch(&push.particles(column, chunk + std::countr_zero(leavers)));
      }
    }
  }

  GODWIT_INLINE void swap(std::int64_t a, std::int64_t b) const {
    const auto swap_in = [&](int column) {
      std::swap(push.particles(column, a), push.particles(column, b));
    };
    // Most are spelled out, since the upkeep of so short a loop would cost as much as its work.
    constexpr int usual = 7;
    int column = 0;
    if (push.particles.count >= usual) {
      unroll<usual>(swap_in);
      column = usual;
    }
    for (; column < push.particles.count; ++column) swap_in(column);
  }

  Push<Mover> push;
};

template <class Mover>
void push(const Push<Mover>& kernel, std::int64_t first, std::int64_t last, Slab slab) {
  for_each_share(Exec(), "particles: push", first, last, SharePush<Mover>{kernel}, slab);
}

template <class Kernel>
void for_each_particle(Label label, const Particles& particles, const Kernel& kernel) {
  const Columns columns = particles.columns();
  for_each_share(Exec(), label, 0, particles.size(), [=](std::int64_t i, std::int64_t last) {
    for (; i + chunk_size <= last; i += chunk_size) Tuned<Kernel>::run(kernel, {columns, i});
    for (; i < last; ++i) kernel(columns, i);
  });
}

template <class Term>
Tally sum_particles(Label label, const Particles& particles, const FixedPoint& scale,
                    const Term& term) {
  const Columns columns = particles.columns();
  const std::int64_t count = particles.size();
  return tally(label, (count + chunk_size - 1) / chunk_size,
               [=](std::int64_t chunk) GODWIT_FLATTEN {
                 const std::int64_t first = chunk * chunk_size;
                 const int length = chunk_length(first, count);
                 Lanes<double> terms;
                 if (length == chunk_size) {
                   Tuned<Term>::evaluate(Term(term), {columns, first}, terms);
                 } else {
                   for (int j = 0; j < length; ++j) terms[j] = term(columns, first + j);
                 }
                 Tally sum;
                 for (int j = 0; j < length; ++j) sum += scale.term(terms[j]);
                 return sum;
               });
}

}  // namespace godwit::cpu
