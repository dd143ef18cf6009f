// The plasma model's kernels, each for one particle. `Order` is that of the particles' shape.
#pragma once

#include "godwit/grid/deposits.hpp"
#include "godwit/models/plasma/physics.hpp"
#include "godwit/models/plasma/shapes.hpp"
#include "godwit/particles/particles.hpp"

namespace godwit::plasma {

/// The proper velocity u = gamma v, half a step behind the position.
inline constexpr int u_column = first_attribute_column;

/// The force of the fields on a species.
template <int Order>
struct Lorentz {
  template <bool Magnetic>
  KOKKOS_FORCEINLINE_FUNCTION Real3 field_at(const Real3& x) const {
    const Real3 cell = geometry.cell<Order>(x);
    const Real3 within = geometry.within<Order>(cell, x);
    const Cell<double> here = (Magnetic ? b : e).at(e.offset(cell));
    if constexpr (Order > 1) {
      return gather<Order, Magnetic>(
          geometry, within, [&](int d, int i, int j, int k) { return at_point(here, i, j, k)[d]; });
    } else if constexpr (Magnetic) {
      return gather_magnetic(within, [&](int d, int k) { return on_face(here, d, k); });
    } else {
      return gather_electric(within, [&](int d, int k) { return on_edge(here, d, k); });
    }
  }
  KOKKOS_FORCEINLINE_FUNCTION Real3 electric_at(const Real3& x) const { return field_at<false>(x); }
  KOKKOS_FORCEINLINE_FUNCTION Real3 magnetic_at(const Real3& x) const { return field_at<true>(x); }

  /// Advances a particle's u.
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Columns& particles, std::int64_t i) const {
    const Real3 x = particles.position(i);
    particles.set_vector(
        u_column, i,
        boris(particles.vector(u_column, i), electric_at(x), magnetic_at(x), half_kick));
  }

  Geometry geometry;
  GridView<double, 3> e;  // E and B have the same layout, so one offset serves both.
  GridView<double, 3> b;
  double half_kick;  // q dt / 2m
};

/// A particle feels the fields, moves, and leaves its current on the grid.
template <int Order>
struct PushAndDeposit {
  template <class... Tile>
  KOKKOS_FORCEINLINE_FUNCTION Real3 operator()(const Columns& particles, std::int64_t i,
                                               const Real3& x, const Tile&... tile) const {
    if (feels_fields) force(particles, i);
    const Real3 v = velocity(particles.vector(u_column, i));
    const Real3 end = plus(x, dt, v);

    const Geometry& geometry = force.geometry;
    const Real3 cell = geometry.cell<Order>(x);
    const Zigzag<double> path(geometry.within<Order>(cell, x), geometry.within<Order>(cell, end), v,
                              units);
    add(path.first, depositor.at<Order>(i, cell, tile...));
    if (path.bends) {
      add(path.second, depositor.at<Order>(i, plus(cell, 1, path.hop), tile...));
    }
    return end;
  }

  KOKKOS_FORCEINLINE_FUNCTION void add(const Segment<double>& segment,
                                       const Cell<std::int64_t>& sums) const {
    if constexpr (Order == 1) {
      share_current(segment,
                    [&](int d, int k, std::int64_t term) { deposit(on_edge(sums, d, k), term); });
    } else {
      share_current<Order>(force.geometry, segment, units,
                           [&](int d, int i, int j, int k, std::int64_t term) {
                             deposit(at_point(sums, i, j, k)[d], term);
                           });
    }
  }

  Lorentz<Order> force;
  bool feels_fields;  // false only while the start's perturbation is made
  Depositor<3> depositor;
  double dt;
  CurrentUnits units;
};

/// A particle shares its charge among the corners of cells, in the first component of a field.
template <int Order>
struct DepositCharge {
  template <class... Tile>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Columns& particles, std::int64_t n,
                                              const Tile&... tile) const {
    const Real3 x = particles.position(n);
    const Real3 cell = geometry.cell<Order>(x);
    const auto weights = splines<Order>(geometry, geometry.within<Order>(cell, x));
    const Cell<std::int64_t> sums = depositor.at<Order>(n, cell, tile...);
    for_each_point<Order>(points<Order>(geometry), [&](int i, int j, int k) {
      deposit(at_point(sums, i, j, k)[0],
              charge_at(weights[0][i], weights[1][j], weights[2][k], quanta));
    });
  }

  Geometry geometry;
  Depositor<3> depositor;
  double quanta;  // in the density of one particle's charge, spread over a cell
};

template <int Order>
struct KineticEnergy {
  KOKKOS_FORCEINLINE_FUNCTION double operator()(const Columns& particles, std::int64_t i) const {
    return kinetic_energy(particles.vector(u_column, i), force.electric_at(particles.position(i)),
                          force.half_kick, mass);
  }

  Lorentz<Order> force;
  double mass;  // of all that a particle stands for
};

}  // namespace godwit::plasma
