// The md model's kernels for one atom at a time. Those for pairs are in pair_forces.hpp.
#pragma once

#include "godwit/device/deferred_sums.hpp"
#include "godwit/models/md/atoms.hpp"

namespace godwit::md {

/// The first half of a step: v += dt / 2 f, and x += dt v. It clears the forces, wraps the store's
/// positions, and raises the alarms about the skin and the speed.
void kick_and_drift(const Parameters& p, const Atoms& atoms);

/// Mirrors the atoms that are beyond a wall of one axis, and adds the walls' impulse to `impulse`.
void reflect(const Parameters& p, const Atoms& atoms, int axis, DeferredSums& sums, Tally& impulse);

/// The second half: v += dt / 2 f.
void final_kick(const Parameters& p, const Atoms& atoms);

/// Puts the store in an order, with the help of one spare column.
void reorder(Particles& store, const int* order, double* spare);

/// Copies the store's positions into the working arrays, and puts the unused places before the
/// first ghost out of the reach of every atom and of each other.
void load_positions(const Atoms& atoms);

void clear_forces(const Atoms& atoms);

}  // namespace godwit::md
