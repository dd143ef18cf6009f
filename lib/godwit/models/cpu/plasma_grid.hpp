// The grid as the tuned kernels of wide shapes see it, with a whole cache line for each cell.
//
// A CPU writes to about one line in a cycle, however much of it. So a cell keeps eight sums, some
// of them on behalf of its neighbours, and a particle adds to all eight at once. Afterwards they
// are folded into the cells that they belong to. Integers give the same total in any order.
#pragma once

#include "godwit/grid/deposits.hpp"

namespace godwit::cpu {

/// One of a cell's eight sums belongs to a component of the cell so far ahead along x.
struct Slot {
  int component;
  int x;
};

/// The edges that a quadratic shape reaches in one row.
inline constexpr std::array<Slot, 8> row_slots{
    {{0, 0}, {1, 0}, {2, 0}, {0, 1}, {1, 1}, {2, 1}, {1, 2}, {2, 2}}};

class PlasmaGrid {
 public:
  static int bytes_per_cell() { return 8 * (Deposits::bytes() + 8); }

  PlasmaGrid(const Domain& domain, const Box& block, const Int3& ghost_width)
      : fields_("E and B", block, ghost_width, 8),
        slots_("current by rows", domain, block, ghost_width, 8, /*tiled=*/false, /*reach=*/3) {}

  /// Call it before the pushes of a step.
  void start(const GridView<double, 3>& e, const GridView<double, 3>& b) const {
    slots_.clear();
    double* const both = fields().values;
    for_each(
        "plasma: join E and B", e.stored.volume(), KOKKOS_LAMBDA(std::int64_t cell) GODWIT_FLATTEN {
          for_each_axis([&](int d) {
            both[8 * cell + d] = e.values[3 * cell + d];
            both[8 * cell + 3 + d] = b.values[3 * cell + d];
          });
        });
  }

  /// Each cell's E, its B and two zeros.
  GridView<double, 8> fields() const { return fields_.view().grid<8>(); }
  Depositor<8> slots(std::int64_t particles) const { return slots_.depositor<8>(particles); }

  /// Adds the slots to the currents that they belong to.
  void finish(const GridView<std::int64_t, 3>& currents) const {
    slots_.finish();
    const GridView<std::int64_t, 8> sums = slots_.sums().grid<8>();
    // A slot that belongs past the end of its row is 0, so rows may run on into each other.
    for_each(
        "plasma: fold the currents", sums.stored.volume(),
        KOKKOS_LAMBDA(std::int64_t cell) GODWIT_FLATTEN {
          constexpr std::array<Slot, 8> places = row_slots;
          Vector3<std::int64_t> total{};
          unroll<8>([&](int n) {
            const std::int64_t from = 8 * cell - places[n].x * sums.next[0];
            if (from >= 0) total[places[n].component] += sums.values[from + n];
          });
          for_each_axis([&](int d) { currents.values[3 * cell + d] += total[d]; });
        });
  }

 private:
  Field<double> fields_;
  Deposits slots_;
};

}  // namespace godwit::cpu
