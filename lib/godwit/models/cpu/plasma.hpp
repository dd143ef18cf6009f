// The plasma's kernels for a chunk of particles. Each is a row of short loops, since a CPU cannot
// overlap the roots and divisions in the passes of a long one.
#pragma once

#include "godwit/models/cpu/crowded_push.hpp"
#include "godwit/models/cpu/driver.hpp"
#include "godwit/models/cpu/plasma_shapes.hpp"

namespace godwit::cpu {

/// The push, with one of the ways to gather and to deposit.
template <int Order, class Gather, class Deposit>
struct ChunkPush {
  template <class Kernel, class Finish>
  GODWIT_INLINE static void move(const Kernel& kernel, const ParticleChunk& chunk,
                                 const Finish& finish) {
    using namespace plasma;
    const Geometry& geometry = kernel.force.geometry;
    const Places<Order> places(geometry, kernel.force.e, chunk);
    if (kernel.feels_fields) {
      const Gather fields(kernel, places);
      // Short loops, since a CPU overlaps the roots and divisions of only those passes that it
      // sees.
      VectorLanes e;
      VectorLanes b;
      for_each_vector([&](int j) GODWIT_INLINE_LAMBDA {
        const auto both = fields.load(j);
        e.store(j, both[0]);
        b.store(j, both[1]);
      });
      const double h = kernel.force.half_kick;
      VectorLanes before;
      Lanes<double> turn;
      for_each_vector([&](int j) {
        const auto half = Boris<Simd>::start(chunk.load_vector(u_column, j), e.load(j), h);
        before.store(j, half.before);
        turn.store(j, half.turn);
      });
      for_each_vector([&](int j) {
        const Boris<Simd> half{before.load(j), turn.load(j)};
        chunk.store_vector(u_column, j, half.finish(e.load(j), b.load(j), h));
      });
    }
    VectorLanes v;
    for_each_vector([&](int j) {
      for_each_axis([&](int d) { chunk.fetch_ahead(position_column + d, j); });
      v.store(j, velocity(chunk.load_vector(u_column, j)));
    });
    VectorLanes to;
    for_each_vector([&](int j) {
      const Simd3 end = plus(chunk.positions(j), Simd(kernel.dt), v.load(j));
      to.store(j, geometry.within<Order>(places.cell.load(j), end));
      finish(j, end);
    });

    Deposit currents(kernel, chunk.first);
    LaneMask bent;
    VectorLanes bend;
    VectorLanes current;
    for_each_vector([&](int j) {
      for_each_axis([&](int d) { chunk.fetch_ahead(u_column + d, j); });
      const Zigzag<Simd> path(places.within.load(j), to.load(j), v.load(j), kernel.units);
      bend.store(j, path.first.to);
      current.store(j, path.first.current);
      bent.set(j, path.bends);
    });
    for_each_vector([&](int j) GODWIT_INLINE_LAMBDA {
      currents.take(j, places.cell.load(j), {places.within.load(j), bend.load(j), current.load(j)});
    });
    currents.add(chunk_size);

    // Few paths bend, so those that do are brought side by side for their second segments.
    std::uint64_t left = bent.bits();
    const int count = std::popcount(left);
    const auto take_second = [&](int j) {
      std::array<int, width> chosen;
      unroll<width>([&](int lane) {
        chosen[lane] = std::countr_zero(left) % chunk_size;  // Spare lanes are never added.
        left &= left - 1;
      });
      const auto pick = [&](const VectorLanes& values) GODWIT_INLINE_LAMBDA {
        return per_axis([&](int d) GODWIT_INLINE_LAMBDA {
          return from_lanes([&](int lane) { return values.axes[d][chosen[lane]]; });
        });
      };
      const Zigzag<Simd> path(pick(places.within), pick(to), pick(v), kernel.units);
      currents.take(j, plus(pick(places.cell), Simd(1.0), path.hop), path.second);
    };
    for_each_vector(take_second, count);
    currents.add(count);
  }
};

template <int Order>
struct Tuned<PlasmaPush<Order>> : ChunkPush<Order, Fields<Order>, Currents<Order>> {};
template <>
struct Tuned<CrowdedPush> : ChunkPush<1, CrowdedFields, CrowdedCurrents> {};

template <int Order>
struct Tuned<plasma::DepositCharge<Order>> {
  GODWIT_INLINE static void run(const plasma::DepositCharge<Order>& kernel,
                                const ParticleChunk& chunk) {
    using namespace plasma;
    const Sums<3> sums = kernel.depositor.field_for(chunk.first);
    const Places<Order> places(kernel.geometry, sums, chunk);
    constexpr int side = Order + 1;
    std::array<std::array<std::array<std::array<std::int64_t, width>, side>, side>, side> terms;
    with_points<Order>(kernel.geometry, [&](const Int3& count) GODWIT_INLINE_LAMBDA {
      for_each_vector([&](int p) {
        for_each_axis([&](int d) { chunk.fetch_ahead(position_column + d, p); });
        const auto weights = splines<Order>(kernel.geometry, places.within.load(p));
        for_each_point<Order>(count, [&](int i, int j, int k) {
          charge_at(weights[0][i], weights[1][j], weights[2][k], kernel.quanta)
              .store_unaligned(terms[i][j][k].data());
        });
        for (int lane = 0; lane < width; ++lane) {
          const Cell<std::int64_t> lowest = first_point<3>(sums.at(places.offsets[p + lane]));
          if (lane == 0) fetch_later_layer(lowest.ahead(2, Order - 1));
          for_each_point<Order>(count, [&](int i, int j, int k) {
            at_point(lowest, i, j, k)[0] += terms[i][j][k][lane];
          });
        }
      });
    });
  }
};

template <int Order>
struct Tuned<plasma::KineticEnergy<Order>> {
  GODWIT_INLINE static void evaluate(const plasma::KineticEnergy<Order>& kernel,
                                     const ParticleChunk& chunk, Lanes<double>& energies) {
    const Places<Order> places(kernel.force.geometry, kernel.force.e, chunk);
    for_each_vector([&](int j) {
      for_each_axis([&](int d) {
        chunk.fetch_ahead(position_column + d, j);
        chunk.fetch_ahead(plasma::u_column + d, j);
      });
      fetch_later_layer(kernel.force.e.at(places.offsets[j]));
      energies.store(j, plasma::kinetic_energy(chunk.load_vector(plasma::u_column, j),
                                               places.electric(j, kernel.force),
                                               kernel.force.half_kick, kernel.mass));
    });
  }
};

}  // namespace godwit::cpu
