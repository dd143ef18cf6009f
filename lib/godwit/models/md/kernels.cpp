#include "godwit/models/md/kernels.hpp"

namespace godwit::md {

void kick_and_drift(const Parameters& p, const Atoms& atoms) {
  enum : std::uint8_t { outdated = 1, expiring = 2, too_thin = 4, too_fast = 8 };
  const Domain domain = p.domain;
  const PositionGrid grid = p.grid;
  const double dt = p.dt;
  // Two atoms that have each moved half the skin may have come from beyond the lists' reach.
  const double limit = p.skin * p.skin / 4;
  for_each_share(
      Exec(), "md: kick and drift", 0, atoms.count,
      KOKKOS_LAMBDA(std::int64_t first, std::int64_t last) {
        std::int64_t found = 0;
        GODWIT_INDEPENDENT_ITERATIONS
        for (std::int64_t i = first; i < last; ++i) {
          Real3 move = per_axis([&](int d) {
            double& v = atoms.store(velocity_column + d, i);
            v = kick(v, atoms.force(d, i), dt);
            atoms.force(d, i) = 0;
            return dt * v;
          });
          const bool sound = is_short(move);
          found |= sound ? 0 : too_fast;
          Real3 moved;  // since the last rebuild
          for_each_axis([&](int d) {
            move[d] = sound ? grid.snap(move[d]) : 0;
            double& x = atoms.store(position_column + d, i);
            x = domain[d].wrap_once(x + move[d]);
            atoms.x(d, i) += move[d];
            moved[d] = atoms.x(d, i) - atoms.listed_x(d, i);
          });
          const Real3 soon = plus(moved, 1.05, move);
          found |= (dot(moved, moved) > limit ? outdated : 0) |
                   (dot(soon, soon) > limit ? expiring : 0) |
                   (dot(move, move) > limit ? too_thin : 0);
        }
        if ((found & outdated) != 0) atoms.alarms->lists_outdated = 1;
        if ((found & expiring) != 0) atoms.alarms->lists_expiring = 1;
        if ((found & too_thin) != 0) atoms.alarms->skin_too_thin = 1;
        for (std::int64_t i = first; (found & too_fast) != 0 && i < last; ++i) {
          if (is_short(per_axis([&](int d) { return dt * atoms.store(velocity_column + d, i); })))
            continue;
          atoms.alarms->too_fast = 1;
          atoms.alarms->fast_id = atoms.store.id(i);
        }
      });
}

// A mirror brings an atom no further from where it was listed, so the alarms still hold.
void reflect(const Parameters& p, const Atoms& atoms, int axis, DeferredSums& sums,
             Tally& impulse) {
  const Axis walls = p.domain[axis];
  const FixedPoint scale = sum_scale();
  sums.add(
      "md: reflect", atoms.count,
      KOKKOS_LAMBDA(std::int64_t i) {
        double& x = atoms.store(position_column + axis, i);
        if (walls.contains(x)) return Tally{};
        const double factor = walls.fold(x);
        atoms.x(axis, i) = x;
        double& v = atoms.store(velocity_column + axis, i);
        v *= factor;
        return scale.term(v - factor * v);
      },
      impulse);
}

void final_kick(const Parameters& p, const Atoms& atoms) {
  const double dt = p.dt;
  for_each_independent(
      "md: kick", atoms.count, KOKKOS_LAMBDA(std::int64_t i) {
        for_each_axis([&](int d) {
          double& v = atoms.store(velocity_column + d, i);
          v = kick(v, atoms.force(d, i), dt);
        });
      });
}

void reorder(Particles& store, const int* order, double* spare) {
  store.outdate_leavers();
  const Columns columns = store.columns();
  for (int column = 0; column < columns.count; ++column) {
    for_each_independent(
        "sort: gather a column", store.size(),
        KOKKOS_LAMBDA(std::int64_t i) { spare[i] = columns(column, order[i]); });
    for_each_independent(
        "sort: copy a column back", store.size(),
        KOKKOS_LAMBDA(std::int64_t i) { columns(column, i) = spare[i]; });
  }
}

void load_positions(const Atoms& atoms) {
  for_each_independent(
      "md: load positions", atoms.count, KOKKOS_LAMBDA(std::int64_t i) {
        for_each_axis([&](int d) {
          atoms.x(d, i) = atoms.listed_x(d, i) = atoms.store(position_column + d, i);
        });
      });
  for_each(
      "md: pad the last cluster", atoms.first_ghost - atoms.count, KOKKOS_LAMBDA(std::int64_t k) {
        for_each_axis(
            [&](int d) { atoms.x(d, atoms.count + k) = 1e15 * static_cast<double>(k + 1); });
      });
}

void clear_forces(const Atoms& atoms) {
  for_each_independent(
      "md: clear forces", atoms.first_ghost + atoms.ghosts,
      KOKKOS_LAMBDA(std::int64_t i) { for_each_axis([&](int d) { atoms.force(d, i) = 0; }); });
}

Tally kinetic_energy(const Particles& store) {
  const Columns atoms = store.columns();
  const FixedPoint scale = sum_scale();
  return tally(
      "md: kinetic energy", store.size(), KOKKOS_LAMBDA(std::int64_t i) {
        const Real3 v = atoms.vector(velocity_column, i);
        return scale.term(dot(v, v) / 2);
      });
}

Tally momentum(const Particles& store, int axis) {
  const Columns atoms = store.columns();
  const FixedPoint scale = sum_scale();
  return tally(
      "md: momentum", store.size(),
      KOKKOS_LAMBDA(std::int64_t i) { return scale.term(atoms(velocity_column + axis, i)); });
}

}  // namespace godwit::md
