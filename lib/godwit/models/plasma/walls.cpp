#include "godwit/models/plasma/walls.hpp"

#include "godwit/models/plasma/absorption.hpp"
#include "godwit/models/plasma/given_fields.hpp"
#include "godwit/models/plasma/push.hpp"
#include "godwit/models/plasma/resolution.hpp"

namespace godwit::plasma {
namespace {

/// The cells of a box from one index up to another along an axis.
Box slab(const Box& box, int axis, int from, int to) {
  Box part = box;
  part.lower[axis] = from;
  part.upper[axis] = to;
  return part.intersection(box);
}

/// `across` is the component that crosses the wall, if there is one. The halo then adds only zeros.
void fold(const Wall& wall, const FieldView<std::int64_t>& sums, int across) {
  for_each_cell(
      "plasma: fold at a wall", wall.beyond, KOKKOS_LAMBDA(const Int3& cell) {
        for (int d = 0; d < 3; ++d) {
          const std::int64_t sum = sums(cell, d);
          sums(wall.image(cell, d == across), d) += (d == across ? -sum : sum) * wall.sign;
          sums(cell, d) = 0;
        }
      });
}

void hand_over(const FieldView<std::int64_t>& from, const FieldView<std::int64_t>& to,
               int component) {
  for_each_cell(
      "plasma: add the current of the absorbed", from.stored, KOKKOS_LAMBDA(const Int3& cell) {
        to(cell, component) += from(cell);
        from(cell) = 0;
      });
}

}  // namespace

Walls::Walls(const Parameters& plasma, State& state) : plasma_(&plasma), state_(&state) {
  const Box stored = state.block.grown(plasma.ghost_width());
  for (int d = 0; d < 3; ++d) {
    const Axis& axis = state.domain[d];
    for (const int corner : {0, axis.cells}) {
      const Boundary end = corner == 0 ? axis.lower_end() : axis.upper_end();
      const Box plane = slab(stored, d, corner, corner + 1);
      if (end == Boundary::periodic || plane.empty()) continue;
      walls_.push_back({d, corner, end == Boundary::absorb ? -1 : 1, plane,
                        corner == 0 ? slab(stored, d, stored.lower[d], 0)
                                    : slab(stored, d, corner, stored.upper[d])});
      auto& returns = returns_.emplace_back();
      if (end != Boundary::absorb) continue;
      returns.emplace("absorbed current", slab(stored, d, corner - 2, corner + 2), Int3{}, 1);
    }
  }
  state.inspect_leavers([this](const Particles& particles, const IntegerList& leavers) {
    absorb(particles, leavers);
  });
}

void Walls::absorb(const Particles& particles, const IntegerList& leavers) const {
  const Population& species = plasma_->species[&particles - state_->species.data()];
  bool near = false;
  for (std::size_t w = 0; w < walls_.size(); ++w) {
    if (!returns_[w]) continue;
    near = true;
    return_to_wall(*plasma_, species, state_->block, walls_[w], particles, leavers,
                   returns_[w]->view());
  }
  if (!near) return;
  const double mass = species.mass * species.weight() * state_->domain.cell_volume();
  state_->add_absorbed(particles, leavers, EnergyCarriedOff{energy_scale(*plasma_), mass},
                       state_->totals[absorbed_total]);
}

void Walls::fold_current(const FieldView<std::int64_t>& sums) const {
  for (std::size_t w = 0; w < walls_.size(); ++w) {
    if (returns_[w]) hand_over(returns_[w]->view(), sums, walls_[w].axis);
  }
  for (const Wall& wall : walls_) fold(wall, sums, wall.axis);
}

void Walls::fold_charge(const FieldView<std::int64_t>& sums) const {
  for (const Wall& wall : walls_) fold(wall, sums, -1);
}

void Walls::ground() const {
  const auto e = state_->fields[electric_field].view();
  for (const Wall& wall : walls_) {
    for_each_cell(
        "plasma: ground a wall", wall.plane, KOKKOS_LAMBDA(const Int3& cell) {
          e(cell, (wall.axis + 1) % 3) = 0;
          e(cell, (wall.axis + 2) % 3) = 0;
        });
  }
}

// Where two walls meet, the later one mirrors what the earlier one has set.
void Walls::mirror_e() const {
  const auto e = state_->fields[electric_field].view();
  for (const Wall& wall : walls_) {
    for_each_cell(
        "plasma: mirror E", wall.beyond, KOKKOS_LAMBDA(const Int3& cell) {
          for (int d = 0; d < 3; ++d) {
            const double image = wall.sign * e(wall.image(cell, d == wall.axis), d);
            const double along = cell[wall.axis] == wall.corner ? 0 : image;
            e(cell, d) = d == wall.axis ? -image : along;
          }
        });
  }
}

void Walls::mirror_b() const {
  const auto b = state_->fields[magnetic_field].view();
  for (const Wall& wall : walls_) {
    for_each_cell(
        "plasma: mirror B", wall.beyond, KOKKOS_LAMBDA(const Int3& cell) {
          const Int3 foot = per_axis([&](int d) { return d == wall.axis ? wall.corner : cell[d]; });
          for (int d = 0; d < 3; ++d) {
            const double image = b(wall.image(cell, d != wall.axis), d);
            if (d != wall.axis) {
              b(cell, d) = image;
            } else if (cell[d] != wall.corner) {
              b(cell, d) = 2 * b(foot, d) - image;
            }
          }
        });
  }
}

void Walls::restore_b() const {
  for (const Wall& wall : walls_) {
    if (wall.corner == 0) continue;
    set_given_b(*plasma_, state_->fields[magnetic_field].view(), wall.plane, wall.axis);
  }
}

}  // namespace godwit::plasma
