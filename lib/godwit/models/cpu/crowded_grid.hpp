// The grid as the tuned kernel of the linear shape sees it when cells hold many particles. Each
// cell keeps all that its particles read, and all that they add to, side by side. A particle then
// moves a few whole vectors in place of 30 scattered values, which repays filling and folding such
// cells.
#pragma once

#include "godwit/grid/deposits.hpp"
#include "godwit/models/plasma/physics.hpp"

namespace godwit::cpu {

class CrowdedGrid {
 public:
  static constexpr int least_particles_per_cell = 32;
  /// A cell's fields are E on its twelve edges, and then B on its six faces. Its sums are J on the
  /// edges. Both fill whole cache lines.
  static constexpr int field_words = 24;
  static constexpr int sum_words = 16;
  static constexpr int edge(int d, int k) { return 4 * d + k; }
  static constexpr int face(int d, int k) { return 12 + 2 * d + k; }

  static int bytes_per_cell() { return 8 * field_words + Deposits::bytes() * sum_words; }

  CrowdedGrid(const Domain& domain, const Box& block, const Int3& ghost_width)
      : block_(block),
        fields_("E and B by cells", block, ghost_width, field_words),
        sums_("current by cells", domain, block, ghost_width, sum_words, /*tiled=*/false,
              /*reach=*/0) {}

  /// Call it before the pushes of a step.
  void start(const GridView<double, 3>& e, const GridView<double, 3>& b) const {
    sums_.clear();
    const auto joined = fields();
    for_each_cell(
        "plasma: join E and B", block_, KOKKOS_LAMBDA(const Int3& cell) {
          for_each_axis([&](int d) {
            unroll<4>([&](int k) { joined[cell][edge(d, k)] = plasma::on_edge(e[cell], d, k); });
            unroll<2>([&](int k) { joined[cell][face(d, k)] = plasma::on_face(b[cell], d, k); });
          });
        });
  }

  GridView<double, field_words> fields() const { return fields_.view().grid<field_words>(); }
  Depositor<sum_words> sums(std::int64_t particles) const {
    return sums_.depositor<sum_words>(particles);
  }

  /// Adds to each edge the sums of the four cells round it.
  void finish(const GridView<std::int64_t, 3>& currents) const {
    sums_.finish();
    const auto by_cells = sums_.sums().grid<sum_words>();
    Box reached = by_cells.stored;  // No particle gets to the lowest layer of ghosts.
    for (int d = 0; d < 3; ++d) reached.lower[d] += reached.extent(d) > 1 ? 1 : 0;
    for_each_cell(
        "plasma: fold the currents", reached, KOKKOS_LAMBDA(const Int3& cell) {
          for_each_axis([&](int d) {
            std::int64_t total = 0;
            unroll<4>([&](int k) {
              total += by_cells[cell]
                           .ahead((d + 1) % 3, -(k % 2))
                           .ahead((d + 2) % 3, -(k / 2))[edge(d, k)];
            });
            currents[cell][d] += total;
          });
        });
  }

 private:
  Box block_;
  Field<double> fields_;
  Deposits sums_;
};

}  // namespace godwit::cpu
