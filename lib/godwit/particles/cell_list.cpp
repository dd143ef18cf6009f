#include "godwit/particles/cell_list.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "godwit/device/loops.hpp"

namespace godwit {

std::array<BinAxis, 3> CellList::choose_axes(std::int64_t count) const {
  std::array<BinAxis, 3> axes = per_axis([&](int d) {
    const double length = region_.upper[d] - region_.lower[d];
    const auto cells = static_cast<int>(std::clamp(std::round(length / cell_size_[d]), 1.0, 1e9));
    const double size = cells > 1 ? length / cells : std::max(length, cell_size_[d]);
    return BinAxis{region_.lower[d], size, 1 / size, cells, cells, ~0};
  });
  const auto folded = [&](int d) {
    return static_cast<int>(std::bit_ceil(static_cast<unsigned>(axes[d].bins)) / 2);
  };
  // The longest axis is folded first, but never so far that a window could overlap itself.
  const double most_bins = std::min(8.0 * static_cast<double>(count) + 4096, 1e9);
  while (1.0 * axes[0].bins * axes[1].bins * axes[2].bins > most_bins) {
    const Real3 lengths = per_axis([&](int d) {
      return (folded(d) - 3) * axes[d].cell_size < widest_window_ ? 0
                                                                  : folded(d) * axes[d].cell_size;
    });
    const auto d = static_cast<int>(std::ranges::max_element(lengths) - lengths.begin());
    if (lengths[d] == 0) break;
    axes[d].bins = folded(d);
    axes[d].mask = axes[d].bins - 1;
  }
  return axes;
}

Bins CellList::sort(const Exec& exec, std::int64_t count, const PositionList& positions) {
  positions.require(count);
  const std::array<BinAxis, 3> axes = choose_axes(count);
  const std::int64_t bin_count = std::int64_t{axes[0].bins} * axes[1].bins * axes[2].bins;
  starts_.reserve(bin_count + 1);
  keys_.reserve(count);
  particles_.reserve(count);
  int* const starts = starts_.span().data();
  int* const keys = keys_.span().data();
  int* const particles = particles_.span().data();

  for_each(
      exec, "cell list: clear", bin_count + 1, KOKKOS_LAMBDA(std::int64_t b) { starts[b] = 0; });
  for_each_share(
      exec, "cell list: count", 0, count, KOKKOS_LAMBDA(std::int64_t first, std::int64_t last) {
        GODWIT_INDEPENDENT_ITERATIONS
        for (std::int64_t i = first; i < last; ++i) {
          const Real3 x = positions[i];
          const Int3 bin = per_axis([&](int d) { return axes[d].cell(x[d]) & axes[d].mask; });
          keys[i] = (bin[0] * axes[1].bins + bin[1]) * axes[2].bins + bin[2];
        }
        for (std::int64_t i = first; i < last; ++i) add_atomically(starts[keys[i] + 1], 1);
      });
  // Each bin's counter is at the next bin's index, where the last kernel leaves that bin's start.
  Kokkos::parallel_scan(
      Label("cell list: scan").str(), Range(exec, 1, bin_count + 1),
      KOKKOS_LAMBDA(std::int64_t b, int& before, bool last_pass) {
        const int in_bin = starts[b];
        if (last_pass) starts[b] = before;
        before += in_bin;
      });
  for_each(
      exec, "cell list: place", count, KOKKOS_LAMBDA(std::int64_t i) {
        particles[fetch_add(starts[keys[i] + 1], 1)] = static_cast<int>(i);
      });
  return {axes, starts, particles};
}

}  // namespace godwit
