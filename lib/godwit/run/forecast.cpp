#include "godwit/run/forecast.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

namespace godwit {
namespace {

/// Stands for the x of the cell of a tracer that a wall has absorbed.
constexpr int absorbed_x = std::numeric_limits<int>::min();

/// The k-th of a sequence that fills [0, 1) evenly, and does not fall in with a periodic motion.
double golden_fraction(std::size_t k) {
  const double turns = 0.5 + static_cast<double>(k) * std::numbers::phi;
  return turns - std::floor(turns);
}

/// A tracer's cell after some steps. It is counted from `origin`.
Int3 cell_after(const Domain& domain, const Tracer& tracer, double steps, const Int3& origin) {
  Int3 cell{};
  for (int d = 0; d < 3; ++d) {
    const double cells = domain[d].cells;
    double x = tracer.position[d] + tracer.move[d] * steps;
    if (x < 0 || x >= cells) {
      const auto [least, most] = domain[d].surviving_range();
      if (x < least * cells || x > most * cells) return {absorbed_x, 0, 0};
      const double period = domain[d].boundary == Boundary::periodic ? cells : 2 * cells;
      x -= period * std::floor(x / period);
      if (x > cells) x = period - x;
    }
    cell[d] = x > 0 ? static_cast<int>(std::min(x, cells - 1)) : 0;  // also if x is not a number
    cell[d] -= origin[d];
  }
  return cell;
}

/// The rank that owns a cell, or the number of ranks for an absorbed tracer's.
int owner_of_cell(std::span<const Cut> cuts, const Int3& cell) {
  int first = 0;
  int last = static_cast<int>(cuts.size()) + 1;
  if (cell[0] == absorbed_x) return last;
  for (int node = 0; last - first > 1;) {
    const Cut& cut = cuts[node];
    const bool below = cell[cut.axis] < cut.cell;
    node += below ? 1 : cut.leaf - first;
    first = below ? first : cut.leaf;
    last = below ? cut.leaf : last;
  }
  return first;
}

double cells_in(const Box& box) {
  return static_cast<double>(box.extent(0)) * box.extent(1) * box.extent(2);
}

}  // namespace

double RankCosts::of_grid(const Box& block) const {
  constexpr double ghost_in_cells = 3;  // A ghost is packed, sent and unpacked, row by row.
  return cell * (cells_in(block) +
                 ghost_in_cells * (cells_in(block.grown(ghost_width)) - cells_in(block)));
}

Int3 Glide::shift(double steps) const {
  return per_axis([&](int d) {
    return static_cast<int>(std::clamp(std::floor(cells_per_step[d] * steps + 0.5), -1e9, 1e9));
  });
}

Decomposition Glide::apply(const Decomposition& blocks, std::int64_t steps) const {
  const Int3 by = shift(static_cast<double>(steps));
  std::vector<Cut> cuts(blocks.cuts().begin(), blocks.cuts().end());
  for (Cut& cut : cuts) cut.cell += by[cut.axis];
  return {blocks.grid(), std::move(cuts)};
}

Forecast::Forecast(const Domain& domain, std::span<const Tracer> tracers, double first,
                   double steps, const Glide& glide) {
  std::array<double, times> time{};
  std::array<Int3, times> shift{};
  for (int k = 1; k < times; ++k) {
    time[k] = std::floor(steps * (k - 1 + golden_fraction(k)) / (times - 1));
    shift[k] = glide.shift(time[k]);
  }
  samples_.reserve(tracers.size());
  paths_.reserve(tracers.size());
  for (std::size_t i = 0; i < tracers.size(); ++i) {
    const Tracer& tracer = tracers[i];
    const auto cell_at = [&](double t) {
      return cell_after(domain, tracer, first + t, glide.shift(t));
    };
    const double own_time = std::floor(steps * golden_fraction(i));
    const Int3 cell = cell_at(own_time);
    if (cell[0] != absorbed_x) {
      samples_.push_back(
          {per_axis([&](int d) { return std::clamp(cell[d], 0, domain[d].cells - 1); }),
           tracer.weight});
    }
    Path& path = paths_.emplace_back();
    for (int k = 0; k < times; ++k)
      path.cells[k] = cell_after(domain, tracer, first + time[k], shift[k]);
    path.weight = tracer.weight;
    // Few slow tracers cross a cut in any one step, so their crossings are counted over several.
    const double speed =
        std::max({std::fabs(tracer.move[0]), std::fabs(tracer.move[1]), std::fabs(tracer.move[2])});
    const double stretch =
        glide.moves() ? 1 : std::max(1.0, std::min(2 / (speed + 1e-9), steps / 4));
    path.stretch = {cell, cell_at(own_time + stretch)};
    path.weight_per_step = static_cast<float>(tracer.weight / stretch);
  }
}

Outlook Forecast::assess(const Communicator& comm, const RankCosts& costs,
                         const Decomposition& blocks, const Decomposition* current) const {
  const bool moves = current != nullptr && *current != blocks;

  // For each rank: its particles at each time, then those below. The last row is for the absorbed.
  enum : std::uint8_t { crossing = times, leaving, arriving, columns };
  std::vector<std::array<double, columns>> counts(comm.size() + 1);
  for (const Path& path : paths_) {
    const auto owner = [&](const Int3& cell) { return owner_of_cell(blocks.cuts(), cell); };
    for (int k = 0; k < times; ++k) counts[owner(path.cells[k])][k] += path.weight;
    if (const int from = owner(path.stretch[0]), to = owner(path.stretch[1]); from != to) {
      counts[from][crossing] += path.weight_per_step;
      counts[to][crossing] += path.weight_per_step;
    }
    if (!moves) continue;
    if (const int from = owner_of_cell(current->cuts(), path.cells[0]), to = owner(path.cells[0]);
        from != to) {
      counts[from][leaving] += path.weight;
      counts[to][arriving] += path.weight;
    }
  }
  std::array<double, columns> mine{};
  MPI_Reduce_scatter_block(counts.data(), mine.data(), columns, MPI_DOUBLE, MPI_SUM, comm.get());

  const Box block = blocks.block(comm.rank());
  const double most = *std::max_element(mine.begin(), mine.begin() + times);
  double bytes = costs.grid_bytes(block) + costs.particle_bytes * most;
  if (moves) {
    // The old block's memory is still held while the new fields are filled from messages. The
    // particles have moved by then.
    const Box old = current->block(comm.rank());
    const double in_messages =
        cells_in(block) + cells_in(old) - 2 * static_cast<double>(block.intersection(old).volume());
    const double cells = cells_in(block.grown(costs.ghost_width)) + in_messages;
    bytes = std::max(
        bytes, costs.grid_bytes(old) + costs.field_bytes * cells + costs.particle_bytes * mine[0]);
  }

  enum : std::uint8_t { grid = times, peak_work, moved, drifted, stored, over_bytes, results };
  std::array<double, results> worst{};
  for (int k = 0; k < times; ++k) {
    worst[k] = costs.step + costs.of_grid(block) + mine[k] + costs.crossing * mine[crossing];
  }
  worst[grid] = costs.of_grid(block);
  worst[peak_work] = costs.of_grid(block) + most;
  worst[moved] = mine[leaving] + mine[arriving];
  worst[drifted] = std::fabs(mine[times - 1] - mine[0]);
  worst[stored] = cells_in(block.grown(costs.ghost_width));
  worst[over_bytes] = std::max(0.0, bytes - costs.capacity);
  MPI_Allreduce(MPI_IN_PLACE, worst.data(), results, MPI_DOUBLE, MPI_MAX, comm.get());
  return {.first_step = worst[0],
          .mean_step = std::accumulate(worst.begin() + 1, worst.begin() + times, 0.0) / (times - 1),
          .grid = worst[grid],
          .peak_work = worst[peak_work],
          .moved = worst[moved],
          .drifted = worst[drifted],
          .rebuild = costs.rebuild + costs.rebuild_cell * worst[stored],
          .over_bytes = worst[over_bytes]};
}

}  // namespace godwit
