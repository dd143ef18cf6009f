// The plain driver, which is the GPU's path. A thread takes one particle at a time through a
// model's kernel. Its team gathers the leavers, and sums any deposits, in scratch memory.
#pragma once

#include "godwit/grid/deposits.hpp"
#include "godwit/math/fixed_point.hpp"
#include "godwit/particles/push.hpp"

namespace godwit::teams {

/// A kernel that adds to a field, and takes its team's tile as a last argument.
template <class Kernel>
concept Depositing = requires(const Kernel& kernel) { kernel.depositor.plan; };

template <int N>
KOKKOS_FORCEINLINE_FUNCTION DepositTile<N> open_tile(const Team& team, const Columns& particles,
                                                     const Depositor<N>& depositor) {
  return depositor.plan.template open<N>(team,
                                         [&](std::int64_t i) { return particles.position(i); });
}

template <class Mover>
struct PlainPush {
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Team& team) const {
    push.leavers.add_by_team(team, [&](std::int64_t i) { return push.move(i); });
  }

  Push<Mover> push;
};

template <class Mover>
struct TiledPush {
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Team& team) const {
    const auto tile = open_tile(team, push.particles, push.mover.depositor);
    push.leavers.add_by_team(team, [&](std::int64_t i) { return push.move(i, tile); });
    tile.flush(team, push.mover.depositor.sums);
  }

  Push<Mover> push;
};

template <class Kernel>
struct TiledDeposit {
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Team& team) const {
    const auto tile = open_tile(team, particles, kernel.depositor);
    team.share(team.length, [&](int k) { kernel(particles, team.first + k, tile); });
    tile.flush(team, kernel.depositor.sums);
  }

  Kernel kernel;
  Columns particles;
};

/// A GPU pushes all its particles in one slab.
template <class Mover>
void push(const Push<Mover>& kernel, std::int64_t first, std::int64_t last, Slab /*slab*/) {
  const Label label = "particles: push";
  constexpr std::size_t for_leavers = LeaverList::Writer::scratch_bytes;
  if constexpr (Depositing<Mover>) {
    if (const auto& depositor = kernel.mover.depositor; depositor.tiled) {
      for_each_team(Exec(), label, first, last, depositor.plan.stretch(last - first),
                    for_leavers + TilePlan::scratch_bytes, TiledPush<Mover>{kernel});
      return;
    }
  }
  for_each_team(Exec(), label, first, last, longest_stretch / 2, for_leavers,
                PlainPush<Mover>{kernel});
}

/// Calls `kernel(columns, i)` for each particle.
template <class Kernel>
void for_each_particle(Label label, const Particles& particles, const Kernel& kernel) {
  const Columns columns = particles.columns();
  const std::int64_t count = particles.size();
  if constexpr (Depositing<Kernel>) {
    if (kernel.depositor.tiled) {
      for_each_team(Exec(), label, 0, count, kernel.depositor.plan.stretch(count),
                    TilePlan::scratch_bytes, TiledDeposit<Kernel>{kernel, columns});
      return;
    }
  }
  for_each(label, count, KOKKOS_LAMBDA(std::int64_t i) { kernel(columns, i); });
}

/// Sums `term(columns, i)` over the particles.
template <class Term>
Tally sum_particles(Label label, const Particles& particles, const FixedPoint& scale,
                    const Term& term) {
  const Columns columns = particles.columns();
  return tally(
      label, particles.size(),
      KOKKOS_LAMBDA(std::int64_t i) { return scale.term(term(columns, i)); });
}

}  // namespace godwit::teams
