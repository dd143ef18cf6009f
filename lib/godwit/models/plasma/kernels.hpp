// The plasma model's kernels, each for one particle.
#pragma once

#include "godwit/grid/deposits.hpp"
#include "godwit/models/plasma/physics.hpp"
#include "godwit/particles/particles.hpp"

namespace godwit::plasma {

/// The proper velocity u = gamma v, half a step behind the position.
inline constexpr int u_column = first_attribute_column;

/// The force of the fields on a species.
struct Lorentz {
  KOKKOS_FORCEINLINE_FUNCTION Real3 electric_at(const Real3& x) const {
    const Real3 cell = geometry.cell(x);
    const Cell<double> here = e.at(e.offset(cell));
    return gather_electric(geometry.within(cell, x),
                           [&](int d, int k) { return on_edge(here, d, k); });
  }

  KOKKOS_FORCEINLINE_FUNCTION Real3 magnetic_at(const Real3& x) const {
    const Real3 cell = geometry.cell(x);
    const Cell<double> here = b.at(e.offset(cell));
    return gather_magnetic(geometry.within(cell, x),
                           [&](int d, int k) { return on_face(here, d, k); });
  }

  /// Advances a particle's u.
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Columns& particles, std::int64_t i) const {
    const Real3 x = particles.position(i);
    particles.set_vector(
        u_column, i,
        boris(particles.vector(u_column, i), electric_at(x), magnetic_at(x), half_kick));
  }

  Geometry geometry;
  GridView<double, 3> e;  // E, B and J have the same layout, so one offset serves all three.
  GridView<double, 3> b;
  double half_kick;  // q dt / 2m
};

/// A particle feels the fields, moves, and leaves its current on the grid.
struct PushAndDeposit {
  template <class... Tile>
  KOKKOS_FORCEINLINE_FUNCTION Real3 operator()(const Columns& particles, std::int64_t i,
                                               const Real3& x, const Tile&... tile) const {
    if (feels_fields) force(particles, i);
    const Real3 v = velocity(particles.vector(u_column, i));
    const Real3 end = plus(x, dt, v);

    const Geometry& geometry = force.geometry;
    const Real3 cell = geometry.cell(x);
    const Zigzag<double> path(geometry.within(cell, x), geometry.within(cell, end), v, units);
    const auto add_segment = [&](const Real3& in_cell, const Segment<double>& segment) {
      const Cell<std::int64_t> sums = depositor.at(i, in_cell, tile...);
      share_current(segment, scale,
                    [&](int d, int k, std::int64_t term) { deposit(on_edge(sums, d, k), term); });
    };
    add_segment(cell, path.first);
    if (path.bends()) add_segment(plus(cell, 1, path.hop), path.second);
    return end;
  }

  Lorentz force;
  bool feels_fields;  // false only while the start's perturbation is made
  Depositor<3> depositor;
  FixedPoint scale;
  double dt;
  CurrentUnits units;
};

/// A particle shares its charge among the corners of its cell, in the first component of a field.
struct DepositCharge {
  template <class... Tile>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Columns& particles, std::int64_t i,
                                              const Tile&... tile) const {
    const Real3 x = particles.position(i);
    const Real3 cell = geometry.cell(x);
    const Real3 within = geometry.within(cell, x);
    const Cell<std::int64_t> sums = depositor.at(i, cell, tile...);
    unroll<8>([&](int n) {
      deposit(on_corner(sums, n), scale.encode(share_charge(within, n, density)));
    });
  }

  Geometry geometry;
  Depositor<3> depositor;
  FixedPoint scale;
  double density;  // of one particle's charge, spread over a cell
};

struct KineticEnergy {
  KOKKOS_FORCEINLINE_FUNCTION double operator()(const Columns& particles, std::int64_t i) const {
    return kinetic_energy(particles.vector(u_column, i), force.electric_at(particles.position(i)),
                          force.half_kick, mass);
  }

  Lorentz force;
  double mass;  // of all that a particle stands for
};

}  // namespace godwit::plasma
