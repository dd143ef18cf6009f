// A wall is a perfect conductor on a plane of cell corners: E along it is 0, and B across it keeps
// its first value. The particle kernels know nothing of walls. They gather from and deposit on
// ghosts beyond them, which stand for mirror images of the cells inside.
//
// At an absorbing wall a particle's image has the opposite charge, so that the two cancel as they
// meet. At a reflecting wall it has the same charge, so that a straight path through the wall
// leaves the current of the reflected one. E is mirrored as the current is, which conserves energy.
#pragma once

#include <optional>
#include <vector>

#include "godwit/models/plasma/parameters.hpp"
#include "godwit/models/state.hpp"

namespace godwit::plasma {

/// Indices into the state's totals. A uniform plasma has only the first.
enum : std::uint8_t { initial_total, initial_free_total, absorbed_total };

struct Wall {
  /// The mirror image of a value that lies on a cell's lower face, or else in its middle.
  GODWIT_INLINE Int3 image(const Int3& cell, bool in_middle) const {
    return per_axis(
        [&](int d) { return d == axis ? 2 * corner - cell[d] - (in_middle ? 1 : 0) : cell[d]; });
  }

  int axis;
  int corner;  // its index along that axis
  int sign;    // of an image's charge
  Box plane;   // the stored cells whose lower faces lie on it
  Box beyond;  // the stored cells outside the domain
};

/// Whether a cell's lowest corner lies on or beyond a wall, whose own charge is not known.
GODWIT_INLINE bool in_wall(const Domain& domain, const Int3& cell) {
  const auto along = [&](int d) {
    return domain[d].boundary != Boundary::periodic && (cell[d] <= 0 || cell[d] >= domain[d].cells);
  };
  return along(0) || along(1) || along(2);
}

/// The walls that a rank's block or its ghosts reach. In a periodic domain all of this does
/// nothing.
class Walls {
 public:
  /// From now on, it accounts for the particles that the state's walls absorb.
  Walls(const Parameters& plasma, State& state);
  Walls(const Walls&) = delete;
  Walls& operator=(const Walls&) = delete;

  /// Before a ghost sum: moves what was deposited beyond the walls to its images.
  void fold_current(const FieldView<std::int64_t>& sums) const;
  void fold_charge(const FieldView<std::int64_t>& sums) const;

  /// Before a ghost fill: sets E along the walls to 0.
  void ground() const;
  /// After a ghost fill: sets the ghosts beyond the walls.
  void mirror_e() const;
  void mirror_b() const;
  /// Sets B across the upper walls, which lies in no cell of the domain, and which a fill spoils.
  void restore_b() const;

 private:
  void absorb(const Particles& particles, const IntegerList& leavers) const;

  const Parameters* plasma_;
  State* state_;
  std::vector<Wall> walls_;
  /// For each of those that absorbs: the current across it that takes particles back to it.
  std::vector<std::optional<Field<std::int64_t>>> returns_;
};

}  // namespace godwit::plasma
