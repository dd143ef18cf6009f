#pragma once

#include <optional>

#include "godwit/comm/reduction.hpp"
#include "godwit/models/md/pair_forces.hpp"
#include "godwit/models/state.hpp"
#include "godwit/particles/ghost_particles.hpp"

#ifndef GODWIT_GPU_SHAPES
#include "godwit/models/cpu/md.hpp"
#endif

namespace godwit::md {

#ifdef GODWIT_GPU_SHAPES
using Forces = PairForces;
#else
using Forces = cpu::ClusterForces;
#endif

/// Indices into the state's totals. Each momentum is that at step 0 plus the walls' impulse since.
enum : std::uint8_t { initial_energy_total, initial_pairs_total, momentum_total };

/// The time step on one decomposition of a state, with its ghosts, lists and forces. After every
/// step the store has wrapped positions and their velocities, but an atom goes to its owner only
/// when the lists are rebuilt. Every call is collective. If atoms overlap or move too fast, all
/// ranks throw `SharedError`.
class Step {
 public:
  /// Every atom must be with its owner.
  Step(const Parameters& p, State& state);

  /// Advances x and v from t to t + dt. If `measure` is set, it also finds the `pair_sums`.
  void operator()(bool measure);

  /// Brings every atom to its owner.
  void settle();

  /// This rank's part, at the present positions.
  const PairSums& pair_sums();

 private:
  Atoms atoms() const;
  void rebuild();
  void build_lists();
  void find_forces(bool measure, bool votes);
  void fit_cells();
  void start_vote();
  void throw_any_fault();

  const Parameters* p_;
  State* state_;
  GhostParticles ghosts_;
  Forces forces_;
  double density_ = 0.85;     // round a typical atom, when the pairs were last counted
  double cells_density_ = 0;  // what the cells are made for
  std::optional<CellList> cells_;
  Buffer<double> positions_{"positions of atoms and ghosts"};
  Buffer<std::int64_t> force_sums_{"forces of atoms and ghosts"};
  std::int64_t first_ghost_ = 0;
  std::int64_t stride_ = 0;
  Buffer<Alarms, PinnedSpace> alarms_{"alarms", 1};
  Launches drift_;
  DeferredSums impulses_;
  LaggedReduction vote_;
  bool stepped_ = false;
  bool rebuild_due_ = false;
  bool lists_fresh_ = false;  // whether no atom has moved since they were built
  std::optional<PairSums> pair_sums_;
};

}  // namespace godwit::md
