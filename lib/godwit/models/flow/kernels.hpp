// The flow model's kernels, each for one particle.
#pragma once

#include "godwit/grid/deposits.hpp"
#include "godwit/math/fixed_point.hpp"
#include "godwit/models/flow/bounce.hpp"
#include "godwit/particles/particles.hpp"

namespace godwit::flow {

inline constexpr int velocity_column = first_attribute_column;
inline constexpr int temperature_column = velocity_column + 3;

/// A particle takes its share of the heat exchange, then moves by the midpoint rule.
struct Advect {
  KOKKOS_FORCEINLINE_FUNCTION Real3 operator()(const Columns& particles, std::int64_t i,
                                               const Real3& x0) const {
    const Real3 v0 = particles.vector(velocity_column, i);
    const Stencil<double> start(domain, x0);
    double& temperature = particles(temperature_column, i);
    temperature = warm_particle(temperature, fluid_at(start, 3), alpha);

    Real3 x = x0;
    Real3 v = v0;
    half_step.advance(x, v, per_axis([&](int d) { return fluid_at(start, d); }));
    const Stencil<double> midpoint(domain, x);
    const Real3 u = per_axis([&](int d) { return fluid_at(midpoint, d); });

    x = x0;
    v = v0;
    whole_step.advance(x, v, u);
    bounce_off_walls(domain, whole_step, x0, v0, u, x, v);
    particles.set_vector(velocity_column, i, v);
    return x;
  }

  KOKKOS_FORCEINLINE_FUNCTION double fluid_at(const Stencil<double>& stencil, int component) const {
    const Cell<double> lowest = fluid.at(fluid.offset(stencil.lowest));
    return interpolate(stencil.above,
                       [&](int i, int j, int k) { return corner(lowest, i, j, k)[component]; });
  }

  Domain domain;
  GridView<double, 4> fluid;  // its velocity, then its temperature
  Drag half_step;
  Drag whole_step;
  double alpha;  // the part of a difference in temperature that a particle loses in a step
};

/// A particle adds its weight w, and w times its temperature, to the cells round it.
struct DepositHeat {
  template <class... Tile>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Columns& particles, std::int64_t index,
                                              const Tile&... tile) const {
    const Stencil<double> stencil(domain, particles.position(index));
    const Cell<std::int64_t> lowest = depositor.at(index, stencil.lowest, tile...);
    const double temperature = particles(temperature_column, index) * per_top_temperature;
    unroll<8>([&](int n) {
      const int i = n % 2;
      const int j = n / 2 % 2;
      const int k = n / 4;
      deposit(corner(lowest, i, j, k)[0], scale.encode(share(stencil.above, i, j, k, 1.0)));
      deposit(corner(lowest, i, j, k)[1], scale.encode(share(stencil.above, i, j, k, temperature)));
    });
  }

  Domain domain;
  Depositor<2> depositor;
  FixedPoint scale;
  double per_top_temperature;  // so that both sums have terms of at most 1
};

/// A particle's heat, as a term of a sum.
struct Heat {
  KOKKOS_FORCEINLINE_FUNCTION Tally operator()(const Columns& particles, std::int64_t i) const {
    return scale.term(capacity * particles(temperature_column, i));
  }

  FixedPoint scale;
  double capacity;
};

}  // namespace godwit::flow
