// One species on one rank: the push with its boundary, and migration.
#pragma once

#include <numeric>

#include "device_array.hpp"
#include "slabs.hpp"

namespace port {

/// A particle is a row of doubles: its position, its velocity (the proper velocity in a plasma),
/// and then columns that a step only carries along, such as the bits of its id.
class Particles {
 public:
  Particles(const Slabs& slabs, const Communicator& comm, std::span<const double> rows, int width)
      : slabs_(slabs),
        exchange_(make_exchange("nbx", comm)),
        width_(width),
        count_(std::ssize(rows) / width) {
    rows_.assign(rows);
  }

  std::int64_t count() const { return count_; }
  std::span<const double> rows_on_host() {
    rows_.to_host(count_ * width_);
    return rows_.first(count_ * width_);
  }

  /// Collective. Calls `move(x, v, a, b, c)` for each particle, applies the boundary, and takes the
  /// leavers to their owners. OpenMP translates a pointer for the device only if the target region
  /// itself names it, so a kernel's arrays are the arguments `a`, `b` and `c`, and not its members.
  template <class Move>
  void push(Move move, double* a = nullptr, double* b = nullptr, std::int64_t* c = nullptr) {
    leavers_.reserve(count_);
    double* rows = rows_.data();
    std::int64_t* leavers = leavers_.data();
    const Domain domain = slabs_.domain;
    const Box block = slabs_.block;
    const std::int64_t count = count_;
    const int width = width_;
    std::int64_t leaver_count = 0;
#pragma omp target teams distribute parallel for map(tofrom : leaver_count) \
    firstprivate(move, domain, block)
    for (std::int64_t i = 0; i < count; ++i) {
      double* row = rows + i * width;
      Real3 x{row[0], row[1], row[2]};
      Real3 v{row[3], row[4], row[5]};
      move(x, v, a, b, c);
      for (int d = 0; d < 3; ++d) {
        row[3 + d] = v[d] * domain[d].apply_boundary(x[d]);
        row[d] = x[d];
      }
      if (domain.contains(x) && block.contains(domain.cell(x))) continue;
      std::int64_t place = 0;
#pragma omp atomic capture
      place = leaver_count++;
      leavers[place] = i;
    }
    leavers_.to_host(leaver_count);
    migrate(leavers_.first(leaver_count));
  }

 private:
  void migrate(std::span<std::int64_t> holes) {
    std::ranges::sort(holes);
    copy_rows(rows_, holes, buffer_, sequence(0, std::ssize(holes)));
    buffer_.to_host(std::ssize(holes) * width_);
    ByRank<double> outgoing;
    for (std::int64_t k = 0; k < std::ssize(holes); ++k) {
      const double* row = buffer_.data() + k * width_;
      const Real3 x{row[0], row[1], row[2]};
      if (slabs_.domain.lost(x))
        throw std::runtime_error("a position is not finite, or too far out");
      if (!slabs_.domain.contains(x)) continue;  // A wall has absorbed it.
      std::vector<double>& list = outgoing[slabs_.owner(slabs_.domain.cell(x))];
      list.insert(list.end(), row, row + width_);
    }

    // The particles that stay beyond the new end move into the holes before it.
    count_ -= std::ssize(holes);
    std::vector<std::int64_t> stragglers;
    std::ranges::set_difference(sequence(count_, std::ssize(holes)), holes,
                                std::back_inserter(stragglers));
    copy_rows(rows_, stragglers, rows_, holes.first(stragglers.size()));

    for (const auto& [rank, arrivals] : deliver(*exchange_, outgoing)) {
      const std::int64_t added = std::ssize(arrivals) / width_;
      buffer_.assign(arrivals);
      copy_rows(buffer_, sequence(0, added), rows_, sequence(count_, added));
      count_ += added;
    }
  }

  static std::vector<std::int64_t> sequence(std::int64_t first, std::int64_t count) {
    std::vector<std::int64_t> indices(count);
    std::iota(indices.begin(), indices.end(), first);
    return indices;
  }

  /// On the device, copies the row `sources[k]` of one array to the row `targets[k]` of another,
  /// which grows if it must. The targets are in ascending order.
  void copy_rows(DeviceArray<double>& from, std::span<const std::int64_t> sources,
                 DeviceArray<double>& to, std::span<const std::int64_t> targets) const {
    if (targets.empty()) return;
    to.reserve((targets.back() + 1) * width_);
    const double* in = from.data();
    double* out = to.data();
    const std::int64_t* source = sources.data();
    const std::int64_t* target = targets.data();
    const std::int64_t count = std::ssize(targets);
    const int width = width_;
#pragma omp target teams distribute parallel for map(to : source[ : count], target[ : count])
    for (std::int64_t k = 0; k < count; ++k) {
      for (int c = 0; c < width; ++c) out[target[k] * width + c] = in[source[k] * width + c];
    }
  }

  Slabs slabs_;
  std::unique_ptr<SparseExchange> exchange_;
  int width_;
  std::int64_t count_;
  DeviceArray<double> rows_;
  DeviceArray<double> buffer_;
  DeviceArray<std::int64_t> leavers_;
};

}  // namespace port
