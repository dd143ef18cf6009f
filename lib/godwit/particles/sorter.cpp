#include "godwit/particles/sorter.hpp"

#include "godwit/device/loops.hpp"
#include "godwit/grid/tiles.hpp"

namespace godwit {

Tiling::Tiling(const Box& block, int reach) : lower_(block.lower) {
  const Int3 sides = tile_sides(block, reach);
  for (int d = 0; d < 3; ++d) {
    per_side_[d] = 1.0 / sides[d];
    next_cell_[d] = static_cast<double>(places_);
    places_ *= sides[d];
  }
  for (int d = 0; d < 3; ++d) {
    next_tile_[d] = static_cast<double>(places_) - sides[d] * next_cell_[d];
    places_ *= (block.extent(d) + sides[d] - 1) / sides[d];
  }
}

Sorter::Sorter(const Domain& domain, const Box& block, int reach)
    : domain_(domain),
      tiling_(block, reach),
      next_("sort's counters", tiling_.places()),
      source_("sort's permutation"),
      column_("sort's spare column") {}

void Sorter::sort(std::span<Particles> species) {
  // Sized with the largest store, so that they change only when it does.
  std::int64_t room = 0;
  for (const Particles& particles : species) room = std::max(room, particles.columns().stride);
  if (source_.size() < room || source_.size() > 2 * room) {
    source_ = Buffer<std::int64_t>("sort's permutation", room);
    column_ = Buffer<double>("sort's spare column", room);
  }
  for (Particles& particles : species) sort_one(particles);
}

// A counting sort. It permutes one column at a time, so that it needs no second store.
void Sorter::sort_one(Particles& particles) {
  particles.outdate_leavers();
  const std::int64_t count = particles.size();
  const Columns columns = particles.columns();
  const Domain domain = domain_;
  const Tiling tiling = tiling_;
  const auto next = next_.span();
  const auto source = source_.span();
  const auto spare = column_.span();

  for_each_independent(
      "sort: clear counters", std::ssize(next),
      KOKKOS_LAMBDA(std::int64_t cell) { next[cell] = 0; });
  for_each_independent(
      "sort: find keys", count, KOKKOS_LAMBDA(std::int64_t i) {
        spare[i] = portable::bit_cast<double>(tiling.place(domain.cell(columns.position(i))));
      });
  for_each(
      "sort: count", count, KOKKOS_LAMBDA(std::int64_t i) {
        add_atomically<std::int64_t>(next[portable::bit_cast<std::int64_t>(spare[i])], 1);
      });
  Kokkos::parallel_scan(
      "sort: scan", Range(0, std::ssize(next)),
      KOKKOS_LAMBDA(std::int64_t cell, std::int64_t& before, bool last_pass) {
        const std::int64_t in_cell = next[cell];
        if (last_pass) next[cell] = before;
        before += in_cell;
      });
  for_each(
      "sort: assign places", count, KOKKOS_LAMBDA(std::int64_t i) {
        source[fetch_add<std::int64_t>(next[portable::bit_cast<std::int64_t>(spare[i])], 1)] = i;
      });
  for (int column = 0; column < columns.count; ++column) {
    for_each(
        "sort: gather a column", count, KOKKOS_LAMBDA(std::int64_t i) {
          // Most particles come from nearby, but in too little order for a CPU to foresee it.
          prefetch(&columns(column, i), 16384);
          spare[i] = columns(column, source[i]);
        });
    for_each_independent(
        "sort: copy a column back", count,
        KOKKOS_LAMBDA(std::int64_t i) { columns(column, i) = spare[i]; });
  }
}

}  // namespace godwit
