// What a particle does in a step: it feels the fields, moves, and leaves its current on the grid.
#pragma once

#include "godwit/grid/deposits.hpp"
#include "godwit/models/plasma/yee.hpp"
#include "godwit/particles/particles.hpp"

namespace godwit::plasma {

/// The proper velocity u = gamma v, half a step behind the position.
inline constexpr int u_column = first_attribute_column;

KOKKOS_FORCEINLINE_FUNCTION double lorentz_factor(const Real3& u) {
  return portable::sqrt(1 + dot(u, u));
}

/// a + s b
KOKKOS_FORCEINLINE_FUNCTION Real3 plus(const Real3& a, double s, const Real3& b) {
  return per_axis([&](int d) { return a[d] + s * b[d]; });
}

KOKKOS_FORCEINLINE_FUNCTION Real3 cross(const Real3& a, const Real3& b) {
  return {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
}

/// Where the particles of a chunk are.
struct Places {
  KOKKOS_FORCEINLINE_FUNCTION Places(const Grid& grid, const Columns& particles,
                                     const Chunk& chunk) {
    chunk.for_each_lane([&](std::int64_t j) {
      const Real3 x = particles.position(chunk.first + j);
      cell.set(j, grid.cell(x));
      within.set(j, grid.within(cell[j], x));
      word[j] = grid.word(cell[j]);
    });
  }

  Vectors cell;
  Vectors within;
  Lanes<std::int64_t> word;
};

/// E and B around the particles of a chunk. Copying them value by value, and interpolating
/// afterwards, is faster on a CPU than its instructions for gathering.
struct Surroundings {
  KOKKOS_FORCEINLINE_FUNCTION Surroundings(const Grid& grid, std::span<const double> e,
                                           std::span<const double> b, const Chunk& chunk,
                                           const Places& places) {
    for (int j = 0; j < chunk.length; ++j) {
      const auto e_cell = e.subspan(places.word[j]);
      const auto b_cell = b.subspan(places.word[j]);
      for_each_axis([&](int d) {
        unroll<4>([&](int k) { edges[d][k][j] = e_cell[grid.edge(d, k)]; });
        unroll<2>([&](int k) { faces[d][k][j] = b_cell[d + k * grid.next[d]]; });
      });
      prefetch(e_cell.data(), grid.ahead());
      prefetch(b_cell.data(), grid.ahead());
    }
  }

  /// Each component is linear across its edges and constant along them, as a particle's current is,
  /// so that the work done on particles is the energy that E loses.
  KOKKOS_FORCEINLINE_FUNCTION Real3 electric(std::int64_t j, const Real3& within) const {
    return per_axis([&](int d) {
      const double p = within[(d + 1) % 3];
      return mix(mix(edges[d][0][j], edges[d][1][j], p), mix(edges[d][2][j], edges[d][3][j], p),
                 within[(d + 2) % 3]);
    });
  }

  /// Each component is linear between its two faces.
  KOKKOS_FORCEINLINE_FUNCTION Real3 magnetic(std::int64_t j, const Real3& within) const {
    return per_axis([&](int d) { return mix(faces[d][0][j], faces[d][1][j], within[d]); });
  }

  std::array<std::array<Lanes<double>, 4>, 3> edges;
  std::array<std::array<Lanes<double>, 2>, 3> faces;
};

/// du/dt = (q / m) (E + v x B), by the scheme of Boris: half of E, a rotation, the other half.
struct Boris {
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Grid& grid, const Columns& particles,
                                              const Chunk& chunk, const Places& places) const {
    const Surroundings fields(grid, e, b, chunk, places);
    chunk.for_each_lane([&](std::int64_t j) {
      const Real3 electric = fields.electric(j, places.within[j]);
      const Real3 magnetic = fields.magnetic(j, places.within[j]);
      const Real3 before = plus(particles.vector(u_column, chunk.first + j), half_kick, electric);
      const double turn = half_kick / lorentz_factor(before);
      const Real3 halfway = plus(before, turn, cross(before, magnetic));
      const double rest = 2 * turn / (1 + turn * turn * dot(magnetic, magnetic));
      const Real3 turned = plus(before, rest, cross(halfway, magnetic));
      particles.set_vector(u_column, chunk.first + j, plus(turned, half_kick, electric));
    });
  }

  std::span<const double> e;
  std::span<const double> b;
  double half_kick;  // q dt / 2m
};

/// For each particle of a chunk, the current of a straight path within one cell on that cell's
/// twelve edges (Villasenor and Buneman, 1992). Its divergence is just what the corners' charges
/// lose.
struct Segments {
  /// `current` is the particle's, as a mean over the step and the cell.
  KOKKOS_FORCEINLINE_FUNCTION void set(std::int64_t j, std::int64_t word, const Real3& from,
                                       const Real3& to, const Real3& current,
                                       const FixedPoint& scale) {
    at[j] = word;
    for_each_axis([&](int d) {
      const int p = (d + 1) % 3;
      const int q = (d + 2) % 3;
      // The means, along the path, of the distances from the lowest edge, and of their product.
      const double mean_p = (from[p] + to[p]) / 2;
      const double mean_q = (from[q] + to[q]) / 2;
      const double mean_pq = mean_p * mean_q + (to[p] - from[p]) * (to[q] - from[q]) * (1.0 / 12);
      const std::int64_t far_p = scale.encode(current[d] * mean_p);
      const std::int64_t far_q = scale.encode(current[d] * mean_q);
      const std::int64_t far_both = scale.encode(current[d] * mean_pq);
      edges[d][0][j] = scale.encode(current[d]) - far_p - far_q + far_both;
      edges[d][1][j] = far_p - far_both;
      edges[d][2][j] = far_q - far_both;
      edges[d][3][j] = far_both;
    });
  }

  KOKKOS_FORCEINLINE_FUNCTION void deposit(int j, const Grid& grid, const Depositor& field) const {
    const std::int64_t cell = at[j];
    for_each_axis([&](int d) {
      unroll<4>([&](int k) { field.add(cell + grid.edge(d, k), std::array{edges[d][k][j]}); });
    });
  }

  Lanes<std::int64_t> at;
  std::array<std::array<Lanes<std::int64_t>, 4>, 3> edges;
};

/// Lets a `Law` change the u of particles, then moves them and deposits their current. A path
/// that leaves its cell is taken to bend on the cell's border, and so has two segments (the zigzag
/// scheme of Umeda and others, 2003).
template <class Law>
struct Conduct {
  KOKKOS_FORCEINLINE_FUNCTION void advance(const Columns& particles, const Chunk& chunk) const {
    const Places places(grid, particles, chunk);
    law(grid, particles, chunk, places);
    // A loop of its own, since a CPU cannot overlap the roots in the passes of a long one.
    Vectors velocities;
    chunk.for_each_lane([&](std::int64_t j) {
      const Real3 u = particles.vector(u_column, chunk.first + j);
      const double per_gamma = 1 / lorentz_factor(u);
      velocities.set(j, per_axis([&](int d) { return u[d] * per_gamma; }));
    });

    Segments first;
    Segments second;
    std::uint64_t bent = 0;
    chunk.for_each_lane([&](std::int64_t j) {
      const Real3 v = velocities[j];
      const Real3 x = particles.position(chunk.first + j);
      particles.set_vector(position_column, chunk.first + j, plus(x, dt, v));
      const Real3 from = places.within[j];
      const Real3 to = grid.within(places.cell[j], plus(x, dt, v));
      // Whatever the velocity is, even NaN, the second cell touches the first.
      const Real3 hop =
          per_axis([&](int d) { return (to[d] > 1 ? 1.0 : 0.0) - (to[d] < 0 ? 1.0 : 0.0); });
      const bool bends = dot(hop, hop) > 0;
      const Real3 bend = per_axis([&](int d) {
        const double inside = bends ? (from[d] + to[d]) / 2 : to[d];
        return hop[d] == 0 ? inside : (hop[d] + 1) / 2;
      });
      // Along an axis of one cell a particle is always at 0, but carries a current all the same.
      const auto current = [&](const Real3& begin, const Real3& end, double part) {
        return per_axis([&](int d) {
          return (end[d] - begin[d]) * per_cell_crossed[d] + v[d] * part * per_flat_speed[d];
        });
      };
      first.set(j, places.word[j], from, bend, current(from, bend, bends ? 0.5 : 1), scale);
      second.set(j, grid.word(plus(places.cell[j], 1, hop)), plus(bend, -1, hop), plus(to, -1, hop),
                 current(bend, to, 0.5), scale);
      bent |= static_cast<std::uint64_t>(bends) << j;
    });

    const Depositor field = currents.for_chunk(chunk);
    for (int j = 0; j < chunk.length; ++j) {
      first.deposit(j, grid, field);
      prefetch(field.words.data(), places.word[j] + grid.ahead());
    }
    for (; bent != 0; bent &= bent - 1) second.deposit(portable::countr_zero(bent), grid, field);
  }

  Law law;
  Grid grid;
  Depositor currents;
  FixedPoint scale;
  double dt;
  Real3 per_cell_crossed;  // the current of a particle that crosses a whole cell in the step
  Real3 per_flat_speed;    // its charge density on an axis of one cell, and otherwise 0
};

/// Shares each particle's charge among the corners of its cell, as the first component of a field.
struct Charge {
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Chunk& chunk) const {
    for_each_axis([&](int d) { particles.fetch_next_chunk(chunk.first, position_column + d); });
    const Places places(grid, particles, chunk);
    std::array<std::array<Lanes<std::int64_t>, 2>, 4> corners;
    chunk.for_each_lane([&](std::int64_t j) {
      const double x = places.within[j][0];
      const double y = places.within[j][1];
      const double z = places.within[j][2];
      const auto share = [&](int edge, double part) {
        corners[edge][0][j] = scale.encode(density * part * (1 - x));
        corners[edge][1][j] = scale.encode(density * part * x);
      };

      share(0, (1 - y) * (1 - z));
      share(1, y * (1 - z));
      share(2, (1 - y) * z);
      share(3, y * z);
    });
    const Depositor field = charges.for_chunk(chunk);
    for (int j = 0; j < chunk.length; ++j) {
      for (int edge = 0; edge < 4; ++edge) {
        const std::int64_t at = places.word[j] + edge % 2 * grid.next[1] + edge / 2 * grid.next[2];
        field.add(at, std::array{corners[edge][0][j]});
        field.add(at + grid.next[0], std::array{corners[edge][1][j]});
      }
    }
  }

  Grid grid;
  Columns particles;
  Depositor charges;
  FixedPoint scale;
  double density;  // of one particle's charge, spread over a cell
};

}  // namespace godwit::plasma
