#include "godwit/grid/deposit_windows.hpp"

#include <algorithm>
#include <limits>
#include <thread>
#include <utility>

#include "godwit/grid/tiles.hpp"

namespace godwit {
namespace {

/// The least box of whole tiles that has a thread's share of a block's cells.
Int3 tiles_of_a_share(const Box& block, const Int3& sides, int threads) {
  Int3 extents = sides;
  for (int d = 0; d < 3; ++d) {
    const std::int64_t cells = Box{{}, extents}.volume() * threads;
    const std::int64_t tiles = (block.volume() + cells - 1) / cells;
    extents[d] = static_cast<int>(std::min<std::int64_t>(block.extent(d), tiles * sides[d]));
  }
  return extents;
}

std::int64_t whole_cache_lines(std::int64_t words) { return (words + 7) / 8 * 8; }

}  // namespace

DepositWindows::DepositWindows(const FieldView<std::int64_t>& field, const Box& block, int reach,
                               int threads)
    : field_(field),
      block_(block),
      reach_(reach),
      sides_(tile_sides(block, reach, threads)),
      windows_(threads),
      row_locks_(std::size_t{256} * threads) {
  const Box& stored = field.stored;
  const Int3 core = tiles_of_a_share(block, sides_, threads);
  const auto with_margin = [&](int margin) {
    return Box{{},
               per_axis([&](int d) { return std::min(stored.extent(d), core[d] + 2 * margin); })};
  };
  const auto affordable = [&](int margin) {
    return with_margin(margin).volume() * threads <= 2 * stored.volume();
  };
  margin_ = reach + 2;
  while (with_margin(margin_).volume() < stored.volume() && affordable(margin_ + 1)) ++margin_;
  extents_ = with_margin(margin_).upper;

  const std::int64_t words = whole_cache_lines(with_margin(margin_).volume() * field.components);
  const int side = reach + 1;
  const std::int64_t each =
      words + whole_cache_lines(std::int64_t{field.components} * side * side * side);
  patience_ = words / 256;  // A stray takes about as long as reading so many words.
  words_ = Buffer<std::int64_t, Kokkos::HostSpace>("threads' deposits", each * threads);
  // Each thread touches its own memory first, which places that near its core.
  Kokkos::parallel_for(Label("deposits: clear the windows").str(),
                       Kokkos::RangePolicy<Kokkos::DefaultHostExecutionSpace>(0, threads),
                       [&](int thread) {
                         Window& window = windows_[thread];
                         window.values = words_.span().data() + thread * each;
                         window.patch_values = window.values + words;
                         std::fill_n(window.values, each, 0);
                         place(window, block.cell(block.volume() / threads * thread));
                       });
}

void DepositWindows::place(Window& window, const Int3& cell) const {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const Box& stored = field_.stored;
  for (int d = 0; d < 3; ++d) {
    const int tile = block_.lower[d] + (cell[d] - block_.lower[d]) / sides_[d] * sides_[d];
    const int lower = std::clamp(tile - margin_, stored.lower[d], stored.upper[d] - extents_[d]);
    const int upper = lower + extents_[d];
    window.box.lower[d] = lower;
    window.box.upper[d] = upper;
    // No kernel reaches past the field.
    window.lowest[d] = lower == stored.lower[d] ? -infinity : lower;
    window.highest[d] = upper == stored.upper[d] ? infinity : upper - 1 - reach_;
  }
  window.strays = 0;
}

void DepositWindows::move(Window& window) {
  flush(window.box, window.values);
  place(window, window.last_stray);
}

Cell<std::int64_t> DepositWindows::stray(Window& window, std::int64_t offset) {
  flush(window.patch, window.patch_values);
  const Int3 cell = field_.stored.cell(offset / field_.components);
  const Box patch =
      field_.stored.intersection({cell, per_axis([&](int d) { return cell[d] + reach_ + 1; })});
  window.patch = patch;
  window.last_stray = cell;
  ++window.strays;
  Cell<std::int64_t> sums{window.patch_values, {}};
  std::int64_t stride = field_.components;
  for (int d = 0; d < 3; ++d) {
    sums.next[d] = patch.extent(d) > 1 ? stride : 0;
    stride *= patch.extent(d);
  }
  return sums;
}

void DepositWindows::flush(const Box& box, std::int64_t* values) {
  const std::int64_t length = std::int64_t{box.extent(0)} * field_.components;
  for (int z = box.lower[2]; z < box.upper[2]; ++z) {
    for (int y = box.lower[1]; y < box.upper[1]; ++y, values += length) {
      // A row that is not used stays in every core's cache if it is only read.
      std::int64_t used = 0;
      for (std::int64_t k = 0; k < length; ++k) used |= values[k];
      if (used == 0) continue;
      const Int3 first{box.lower[0], y, z};
      std::int64_t* const row = &field_(first);
      // Neighbouring rows have their locks in different cache lines.
      const std::size_t number = field_.stored.index(first) / field_.stored.extent(0);
      std::atomic_flag& lock = row_locks_[number * 67 % row_locks_.size()];
      while (lock.test_and_set(std::memory_order_acquire)) std::this_thread::yield();
      for (std::int64_t k = 0; k < length; ++k) row[k] += values[k];
      lock.clear(std::memory_order_release);
      std::fill_n(values, length, 0);
    }
  }
}

void DepositWindows::flush() {
  Kokkos::parallel_for(
      Label("deposits: add the windows").str(),
      Kokkos::RangePolicy<Kokkos::DefaultHostExecutionSpace>(0, static_cast<int>(windows_.size())),
      [&](int thread) {
        Window& window = windows_[thread];
        flush(std::exchange(window.patch, {}), window.patch_values);
        flush(window.box, window.values);
      });
}

}  // namespace godwit
