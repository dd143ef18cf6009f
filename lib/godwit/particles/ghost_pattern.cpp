#include "godwit/particles/ghost_pattern.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <set>
#include <stdexcept>
#include <utility>

namespace godwit {
namespace {

using GhostTarget = GhostPattern::Target;

/// The blocks within a distance of a rank's block and of its periodic images: first the rank's own,
/// and then in the order of the ranks.
std::vector<GhostTarget> find_targets(const Domain& domain, const Decomposition& blocks, int rank,
                                      double distance, bool half_shell) {
  const Box own = blocks.block(rank);
  if (own.empty()) return {};
  const Box images = Box{{}, {1, 1, 1}}.grown(per_axis([&](int d) {
    return domain[d].period > 0 ? static_cast<int>(distance / domain[d].period) + 1 : 0;
  }));
  std::vector<GhostTarget> targets;
  for (std::int64_t k = 0; k < images.volume(); ++k) {
    const Int3 image = images.cell(k);
    const Real3 shift = per_axis([&](int d) { return image[d] * domain[d].period; });
    Real3 corner{};  // of the shifted block, in cells
    Box near;
    for (int d = 0; d < 3; ++d) {
      const double cells = domain[d].cells;
      const double reach = std::floor(distance * domain[d].cells_per_length) + 2;
      corner[d] = own.lower[d] + image[d] * cells;
      near.lower[d] = static_cast<int>(std::clamp(corner[d] - reach, 0.0, cells));
      near.upper[d] = static_cast<int>(std::clamp(corner[d] + own.extent(d) + reach, 0.0, cells));
    }
    std::set<int> ranks;
    blocks.for_each_overlap(near, [&](int other, const Box& /*overlap*/) { ranks.insert(other); });
    for (const int other : ranks) {
      const Box block = blocks.block(other);
      const Real3 other_corner = per_axis([&](int d) { return 1.0 * block.lower[d]; });
      // Of two blocks, the one whose corner comes later gives its particles to the other.
      if (corner == other_corner || (half_shell && corner < other_corner)) continue;
      const BlockBounds bounds(domain, block);
      targets.push_back({{bounds.lower, bounds.upper}, shift, other});
    }
  }
  std::ranges::stable_sort(targets, {}, [&](const GhostTarget& target) {
    return target.rank == rank ? -1 : target.rank;
  });
  return targets;
}

/// Advances each target's counter by its links, and writes them there unless `links` is null. On a
/// CPU the box round a chunk of particles rules out most targets at once.
void sweep_for_links(const Exec& exec, std::int64_t count, const PositionList& positions,
                     const BlockBounds& block, std::span<const GhostTarget> targets,
                     double distance, std::span<std::int64_t> counters, GhostPattern::Link* links) {
  const double limit = distance * distance;
  const auto target_count = static_cast<int>(targets.size());
  for_each_share(
      exec, "ghosts: find", 0, count, KOKKOS_LAMBDA(std::int64_t begin, std::int64_t end) {
        for (std::int64_t first = begin; first < end; first += chunk_size) {
          const int length = chunk_length(first, end);
          std::array<std::array<double, chunk_size>, 3> x;
          Region around = Region::at(positions[first]);
          bool inside = true;
          for (int j = 0; j < chunk_size; ++j) {
            const Real3 position = positions[first + (j < length ? j : 0)];
            for_each_axis([&](int d) { x[d][j] = position[d]; });
            around = around.with(position);
            inside = all(inside, block.contains(position));
          }
          if (!inside) add_atomically<std::int64_t>(counters[target_count], 1);

          for (int t = 0; t < target_count; ++t) {
            const GhostTarget target = targets[t];
            if (target.block.gap_squared(around.shifted(target.shift)) > limit) continue;
            std::uint64_t near = 0;
            for (std::int64_t j = 0; j < chunk_size; ++j) {
              const Region image = Region::at({x[0][j], x[1][j], x[2][j]}).shifted(target.shift);
              near |= static_cast<std::uint64_t>(target.block.gap_squared(image) <= limit) << j;
            }
            near &= ~std::uint64_t{0} >> (64 - length);
            auto place = fetch_add<std::int64_t>(counters[t], portable::popcount(near));
            for (; links != nullptr && near != 0; near &= near - 1) {
              links[place++] = {static_cast<int>(first) + portable::countr_zero(near), t};
            }
          }
        }
      });
}

}  // namespace

GhostPattern::GhostPattern(const Communicator& comm, const Domain& domain,
                           const Decomposition& blocks, double distance, bool half_shell)
    : rank_(comm.rank()),
      distance_(distance),
      block_(domain, blocks.block(rank_).empty() ? Box{} : blocks.block(rank_)),
      targets_(find_targets(domain, blocks, rank_, distance, half_shell)),
      device_targets_("ghosts' targets", targets_),
      counters_("ghosts' counters", host_transport, std::ssize(targets_) + 1),
      nbx_(comm) {}

void GhostPattern::find(const Exec& exec, std::int64_t count, const PositionList& positions) {
  positions.require(count);
  const std::span<std::int64_t> counters = counters_.mirror();
  const auto sweep = [&](Link* links) {
    counters_.to_device(0, std::ssize(counters), exec);
    sweep_for_links(exec, count, positions, block_, device_targets_.span(), distance_,
                    counters_.device(), links);
  };
  std::ranges::fill(counters, 0);
  sweep(nullptr);
  counters_.to_mirror(std::ssize(counters), exec);
  if (counters.back() != 0) {
    throw std::invalid_argument(
        "a particle is outside its rank's block; migrate the particles before finding ghosts");
  }

  receivers_.clear();
  own_images_ = sent_ = 0;
  for (std::size_t t = 0; t < targets_.size(); ++t) {
    const int rank = targets_[t].rank;
    const std::int64_t found = std::exchange(counters[t], own_images_ + sent_);
    (rank == rank_ ? own_images_ : sent_) += found;
    if (rank == rank_ || found == 0) continue;
    if (receivers_.empty() || receivers_.back().rank != rank) receivers_.push_back({rank, 0});
    receivers_.back().count += found;
  }
  links_.reserve(own_images_ + sent_);
  sweep(links_.span().data());
  exchange_counts();
  fence(exec);
}

void GhostPattern::exchange_counts() {
  notes_.clear();
  for (const Partner& receiver : receivers_) {
    const std::size_t offset = notes_.size() * sizeof(Partner) + offsetof(Partner, count);
    notes_.push_back({receiver.rank, static_cast<std::int64_t>(offset), word_bytes});
  }
  senders_.clear();
  received_ = 0;
  for (const Message& note : nbx_.exchange(std::as_bytes(std::span(receivers_)), notes_, inbox_)) {
    senders_.push_back({note.rank, inbox_.contents(note)[0]});
    received_ += senders_.back().count;
  }
  std::ranges::sort(senders_, {}, &Partner::rank);
}

}  // namespace godwit
