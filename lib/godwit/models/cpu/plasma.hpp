// Each kernel here alternates between vectorised loops of arithmetic, and plain loops that copy
// values from or to the grid. That is faster than a CPU's instructions for gathering and
// scattering.
#pragma once

#include "godwit/models/cpu/driver.hpp"
#include "godwit/models/plasma/kernels.hpp"

namespace godwit::cpu {

/// Where the particles of a chunk are.
struct Places {
  template <class Field>
  GODWIT_INLINE Places(const plasma::Geometry& geometry, const Field& field,
                       const ParticleChunk& chunk) {
    for_each_vector([&](int j) {
      const Simd3 x = chunk.positions(j);
      const Simd3 own_cell = geometry.cell(x);
      cell.store(j, own_cell);
      within.store(j, geometry.within(own_cell, x));
      offsets.store(j, field.offset(own_cell));
    });
  }

  VectorLanes cell;
  VectorLanes within;
  Lanes<std::int64_t> offsets;
};

/// A value for each of a cell's edges or faces, by component and then by side.
template <class T, int Sides>
using CellLanes = std::array<std::array<Lanes<T>, Sides>, 3>;

/// E, and B if it is wanted, round the particles of a chunk.
template <bool WithMagnetic>
struct Surroundings {
  GODWIT_INLINE Surroundings(const plasma::Lorentz& force, const Places& places) {
    for (int j = 0; j < chunk_size; ++j) {
      const Cell<double> e = force.e.at(places.offsets[j]);
      const Cell<double> b{force.b.values + places.offsets[j], e.next};
      for_each_axis([&](int d) {
        unroll<4>([&](int k) { edges[d][k][j] = plasma::on_edge(e, d, k); });
        if (WithMagnetic) unroll<2>([&](int k) { faces[d][k][j] = plasma::on_face(b, d, k); });
      });
      fetch_later_layer(e);
      if (WithMagnetic) fetch_later_layer(b);
    }
  }

  GODWIT_INLINE Simd3 electric(int j, const Simd3& within) const {
    return plasma::gather_electric(within, [&](int d, int k) { return edges[d][k].load(j); });
  }
  GODWIT_INLINE Simd3 magnetic(int j, const Simd3& within) const {
    return plasma::gather_magnetic(within, [&](int d, int k) { return faces[d][k].load(j); });
  }

  CellLanes<double, 4> edges;
  CellLanes<double, 2> faces;
};

/// The currents of one segment of each particle of a chunk.
struct SegmentLanes {
  GODWIT_INLINE void store(int j, const plasma::Segment<Simd>& segment, const FixedPoint& scale) {
    plasma::share_current(segment, scale,
                          [&](int d, int k, const SimdWhole& term) { edges[d][k].store(j, term); });
  }

  GODWIT_INLINE void add(int j, const Cell<std::int64_t>& sums) const {
    for_each_axis(
        [&](int d) { unroll<4>([&](int k) { plasma::on_edge(sums, d, k) += edges[d][k][j]; }); });
  }

  CellLanes<std::int64_t, 4> edges;
};

template <>
struct Tuned<plasma::PushAndDeposit> {
  template <class Finish>
  GODWIT_INLINE static void move(const plasma::PushAndDeposit& kernel, const ParticleChunk& chunk,
                                 const Finish& finish) {
    using namespace plasma;
    chunk.fetch_next(0, chunk.columns.count);
    const Lorentz& force = kernel.force;
    const Places places(force.geometry, force.e, chunk);
    if (kernel.feels_fields) {
      const Surroundings<true> fields(force, places);
      for_each_vector([&](int j) {
        const Simd3 within = places.within.load(j);
        chunk.store_vector(u_column, j,
                           boris(chunk.load_vector(u_column, j), fields.electric(j, within),
                                 fields.magnetic(j, within), force.half_kick));
      });
    }
    // A loop of its own, since a CPU cannot overlap the roots in the passes of a long one.
    VectorLanes velocities;
    for_each_vector([&](int j) { velocities.store(j, velocity(chunk.load_vector(u_column, j))); });

    SegmentLanes first;
    SegmentLanes second;
    Lanes<std::int64_t> second_offsets;
    LaneMask bent;
    for_each_vector([&](int j) {
      const Simd3 v = velocities.load(j);
      const Simd3 end = plus(chunk.positions(j), Simd(kernel.dt), v);
      const Simd3 cell = places.cell.load(j);
      const Zigzag<Simd> path(places.within.load(j), force.geometry.within(cell, end), v,
                              kernel.units);
      chunk.store_vector(position_column, j, end);
      first.store(j, path.first, kernel.scale);
      second.store(j, path.second, kernel.scale);
      second_offsets.store(j, force.e.offset(plus(cell, Simd(1.0), path.hop)));
      bent.set(j, path.bends());
    });
    for_each_vector([&](int j) { finish(j, chunk.positions(j)); });

    const GridView<std::int64_t, 3> sums = kernel.depositor.field_for(chunk.first);
    for (int j = 0; j < chunk_size; ++j) {
      first.add(j, sums.at(places.offsets[j]));
      fetch_later_layer(sums.at(places.offsets[j]));
    }
    for (std::uint64_t left = bent.bits(); left != 0; left &= left - 1) {
      const int j = std::countr_zero(left);
      second.add(j, sums.at(second_offsets[j]));
    }
  }
};

template <>
struct Tuned<plasma::DepositCharge> {
  GODWIT_INLINE static void run(const plasma::DepositCharge& kernel, const ParticleChunk& chunk) {
    chunk.fetch_next(position_column, 3);
    const GridView<std::int64_t, 3> sums = kernel.depositor.field_for(chunk.first);
    const Places places(kernel.geometry, sums, chunk);
    std::array<Lanes<std::int64_t>, 8> corners;
    for_each_vector([&](int j) {
      const Simd3 within = places.within.load(j);
      unroll<8>([&](int n) {
        corners[n].store(j, kernel.scale.encode(plasma::share_charge(within, n, kernel.density)));
      });
    });
    for (int j = 0; j < chunk_size; ++j) {
      const Cell<std::int64_t> cell = sums.at(places.offsets[j]);
      unroll<8>([&](int n) { plasma::on_corner(cell, n) += corners[n][j]; });
      fetch_later_layer(cell);
    }
  }
};

template <>
struct Tuned<plasma::KineticEnergy> {
  GODWIT_INLINE static void evaluate(const plasma::KineticEnergy& kernel,
                                     const ParticleChunk& chunk, Lanes<double>& energies) {
    chunk.fetch_next(0, chunk.columns.count);
    const Places places(kernel.force.geometry, kernel.force.e, chunk);
    const Surroundings<false> fields(kernel.force, places);
    for_each_vector([&](int j) {
      energies.store(j, plasma::kinetic_energy(chunk.load_vector(plasma::u_column, j),
                                               fields.electric(j, places.within.load(j)),
                                               kernel.force.half_kick, kernel.mass));
    });
  }
};

}  // namespace godwit::cpu
