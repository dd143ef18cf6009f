#pragma once

#include <cstring>

#include "godwit/models/cpu/driver.hpp"
#include "godwit/models/flow/kernels.hpp"

namespace godwit::cpu {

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
  using Four = double __attribute__((vector_size(4 * sizeof(double))));

  alignas(Simd) std::array<double, 4 * chunk_size> values_;
};

template <>
struct Tuned<flow::Advect> {
  template <class Finish>
  GODWIT_INLINE static void move(const flow::Advect& advect, const ParticleChunk& chunk,
                                 const Finish& finish) {
    using namespace flow;
    chunk.fetch_next(0, chunk.columns.count);
    const Domain& domain = advect.domain;
    StencilLanes stencils;
    FluidLanes fluid;
    Simd3 u;
    for_each_vector([&](int j) { stencils.store(j, domain, advect.fluid, chunk.positions(j)); });
    fluid.interpolate(advect.fluid, stencils);
    for_each_vector([&](int j) {
      const Simd temperature = fluid.load(j, u);
      chunk.store(temperature_column, j,
                  warm_particle(chunk.load(temperature_column, j), temperature, advect.alpha));
      Simd3 x = chunk.positions(j);
      Simd3 v = chunk.load_vector(velocity_column, j);
      advect.half_step.advance(x, v, u);
      stencils.store(j, domain, advect.fluid, x);
    });
    fluid.interpolate(advect.fluid, stencils);
    const bool walls = domain.has(Boundary::reflect);
    for_each_vector([&](int j) {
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
    });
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

template <>
struct Tuned<flow::DepositHeat> {
  GODWIT_INLINE static void run(const flow::DepositHeat& kernel, const ParticleChunk& chunk) {
    using namespace flow;
    chunk.fetch_next(position_column, 3);
    chunk.fetch_next(temperature_column, 1);
    const GridView<std::int64_t, 2> sums = kernel.depositor.field_for(chunk.first);
    // For each corner, a particle's two terms lie side by side, as their sums do.
    alignas(Simd) std::array<std::array<std::int64_t, 2 * chunk_size>, 8> terms;
    Lanes<std::int64_t> offsets;
    for_each_vector([&](int j) {
      const Stencil<Simd> stencil(kernel.domain, chunk.positions(j));
      offsets.store(j, sums.offset(stencil.lowest));
      const Simd temperature = chunk.load(temperature_column, j) * kernel.per_top_temperature;
      unroll<8>([&](int n) {
        const auto term = [&](const Simd& amount) {
          return kernel.scale.encode(share(stencil.above, n % 2, n / 2 % 2, n / 4, amount));
        };
        const SimdWhole weight = term(Simd(1.0));
        const SimdWhole heat = term(temperature);
        shuffle<first_pairs>(weight, heat).store_aligned(&terms[n][std::size_t{2} * j]);
        shuffle<last_pairs>(weight, heat).store_aligned(&terms[n][2 * j + width]);
      });
    });
    for (int j = 0; j < chunk_size; ++j) {
      const Cell<std::int64_t> lowest{sums.values + offsets[j], {2, sums.next[1], sums.next[2]}};
      fetch_later_layer(lowest);
      unroll<8>([&](int n) {
        add_pair(corner(lowest, n % 2, n / 2 % 2, n / 4).values, &terms[n][std::size_t{2} * j]);
      });
    }
  }

  GODWIT_INLINE static void add_pair(std::int64_t* sums, const std::int64_t* terms) {
    using Pair = std::int64_t __attribute__((vector_size(2 * sizeof(std::int64_t)), aligned(8)));
    *reinterpret_cast<Pair*>(sums) += *reinterpret_cast<const Pair*>(terms);
  }
};

}  // namespace godwit::cpu
