#pragma once

#include <cstring>

#include "godwit/models/cpu/driver.hpp"
#include "godwit/models/flow/kernels.hpp"

namespace godwit::cpu {

/// Four values of one particle or cell, which need not be aligned.
using Four = double __attribute__((vector_size(32), aligned(8)));
using TwoWhole = std::int64_t __attribute__((vector_size(16), aligned(8)));
using FourWhole = std::int64_t __attribute__((vector_size(32), aligned(8)));

/// The stencils of a chunk's positions in one field.
struct StencilLanes {
  template <class Field>
  GODWIT_INLINE void store(int j, const Domain& domain, const Field& field, const Simd3& x) {
    const flow::Stencil<Simd> stencil(domain, x);
    above.store(j, stencil.above);
    offsets.store(j, field.offset(stencil.lowest));
  }

  VectorLanes above;
  Lanes<std::int64_t> offsets;
};

/// The fluid's four values at the positions of a chunk. Taking all four for one position at once is
/// much faster than taking one for several positions.
class FluidLanes {
 public:
  GODWIT_INLINE void interpolate(const GridView<double, 4>& fluid, const StencilLanes& stencils) {
    for (int j = 0; j < chunk_size; ++j) {
      const Cell<double> lowest{fluid.values + stencils.offsets[j],
                                {4, fluid.next[1], fluid.next[2]}};
      fetch_later_layer(lowest);
      const Four values = flow::interpolate(stencils.above[j], [&](int x, int y, int z) {
        Four at_corner;
        std::memcpy(&at_corner, flow::corner(lowest, x, y, z).values, sizeof(Four));
        return at_corner;
      });
      std::memcpy(&values_[std::size_t{4} * j], &values, sizeof(Four));
    }
  }

  /// Sets u, and returns T.
  GODWIT_INLINE Simd load(int j, Simd3& u) const {
    const auto part = [&](int k) { return Simd::load_aligned(&values_[4 * j + k * width]); };
    const std::array xz{shuffle<even_lane>(part(0), part(1)), shuffle<even_lane>(part(2), part(3))};
    const std::array yt{shuffle<odd_lane>(part(0), part(1)), shuffle<odd_lane>(part(2), part(3))};
    u = {shuffle<even_lane>(xz[0], xz[1]), shuffle<even_lane>(yt[0], yt[1]),
         shuffle<odd_lane>(xz[0], xz[1])};
    return shuffle<odd_lane>(yt[0], yt[1]);
  }

 private:
  alignas(Simd) std::array<double, 4 * chunk_size> values_;
};

template <>
struct Tuned<flow::Advect> {
  template <class Finish>
  GODWIT_INLINE static void move(const flow::Advect& advect, const ParticleChunk& chunk,
                                 const Finish& finish) {
    using namespace flow;
    const Domain& domain = advect.domain;
    StencilLanes stencils;
    FluidLanes fluid;
    Simd3 u;
    for_each_vector([&](int j) {
      for_each_axis([&](int d) { chunk.fetch_ahead(position_column + d, j); });
      stencils.store(j, domain, advect.fluid, chunk.positions(j));
    });
    fluid.interpolate(advect.fluid, stencils);
    for_each_vector([&](int j) {
      chunk.fetch_ahead(velocity_column, j);
      chunk.fetch_ahead(velocity_column + 1, j);
      const Simd temperature = fluid.load(j, u);
      chunk.store(temperature_column, j,
                  warm_particle(chunk.load(temperature_column, j), temperature, advect.alpha));
      Simd3 x = chunk.positions(j);
      Simd3 v = chunk.load_vector(velocity_column, j);
      advect.half_step.advance(x, v, u);
      stencils.store(j, domain, advect.fluid, x);
    });
    fluid.interpolate(advect.fluid, stencils);
    const auto take_whole_step = [&](int j, bool walls) {
      chunk.fetch_ahead(velocity_column + 2, j);
      chunk.fetch_ahead(temperature_column, j);
      fluid.load(j, u);
      Simd3 x = chunk.positions(j);
      Simd3 v = chunk.load_vector(velocity_column, j);
      advect.whole_step.advance(x, v, u);
      if (walls && any(!domain.contains(x))) {
        std::array<VectorLanes, 3> ends;
        ends[0].store(0, u);
        ends[1].store(0, x);
        ends[2].store(0, v);
        bounce_lanes(domain, advect.whole_step, chunk.columns, chunk.first + j, ends);
        x = ends[1].load(0);
        v = ends[2].load(0);
      }
      chunk.store_vector(velocity_column, j, v);
      finish(j, x);
    };
    // Two loops, since even a call that is never made keeps the constants out of the registers.
    if (domain.has(Boundary::reflect)) {
      for_each_vector([&](int j) { take_whole_step(j, true); });
    } else {
      for_each_vector([&](int j) { take_whole_step(j, false); });
    }
  }

  /// For one vector of particles, whose u, x and v at the end of the step are the first lanes.
  __attribute__((noinline)) static void bounce_lanes(Domain domain, flow::Drag drag,
                                                     Columns particles, std::int64_t first,
                                                     std::array<VectorLanes, 3>& ends) {
    for (int k = 0; k < width; ++k) {
      Real3 x = ends[1][k];
      Real3 v = ends[2][k];
      bounce_off_walls(domain, drag, particles.position(first + k),
                       particles.vector(flow::velocity_column, first + k), ends[0][k], x, v);
      for (int d = 0; d < 3; ++d) {
        ends[1].axes[d][k] = x[d];
        ends[2].axes[d][k] = v[d];
      }
    }
  }
};

/// The four terms of a row of corners along x are found at once. Each corner's two are added by
/// themselves, since a wider load would wait for an earlier particle's store that it overlaps.
template <>
struct Tuned<flow::DepositHeat> {
  GODWIT_INLINE static void run(const flow::DepositHeat& kernel, const ParticleChunk& chunk) {
    using namespace flow;
    const auto sums = kernel.depositor.field_for(chunk.first);
    const double quanta = 1 / kernel.scale.quantum();  // a power of 2, so it may be applied early
    alignas(Simd) std::array<double, 4 * chunk_size> along_x;
    std::array<Lanes<double>, 4> rows;
    Lanes<std::int64_t> offsets;
    for_each_vector([&](int j) {
      for_each_axis([&](int d) { chunk.fetch_ahead(position_column + d, j); });
      chunk.fetch_ahead(temperature_column, j);
      const Stencil<Simd> stencil(kernel.domain, chunk.positions(j));
      offsets.store(j, sums.offset(stencil.lowest));
      unroll<4>([&](int r) { rows[r].store(j, row_weight(stencil.above, r % 2, r / 2) * quanta); });
      const Simd temperature = chunk.load(temperature_column, j) * kernel.per_top_temperature;
      const Simd left = weight(stencil.above, 0, 0);
      const Simd right = weight(stencil.above, 0, 1);
      const auto weights = zip(left, right);
      const auto heats = zip(left * temperature, right * temperature);
      unroll<4>([&](int k) {
        zip(weights[k / 2], heats[k / 2])[k % 2].store_aligned(&along_x[4 * j + k * width]);
      });
    });
    for (int j = 0; j < chunk_size; ++j) {
      const Cell<std::int64_t> lowest = sums.at(offsets[j]);
      fetch_later_layer(lowest);
      const Four four = *reinterpret_cast<const Four*>(&along_x[std::size_t{4} * j]);
      unroll<4>([&](int r) {
        const FourWhole terms = std::bit_cast<FourWhole>(four * rows[r][j] + integer_shift) -
                                std::bit_cast<std::int64_t>(integer_shift);
        auto* const row = reinterpret_cast<TwoWhole*>(corner(lowest, 0, r % 2, r / 2).values);
        row[0] += __builtin_shufflevector(terms, terms, 0, 1);
        row[1] += __builtin_shufflevector(terms, terms, 2, 3);
      });
    }
  }

  /// The lanes a0, b0, a1, b1, and so on.
  GODWIT_INLINE static std::array<Simd, 2> zip(const Simd& a, const Simd& b) {
    return {shuffle<first_pairs>(a, b), shuffle<last_pairs>(a, b)};
  }
};

}  // namespace godwit::cpu
