#include "godwit/domain/balancer.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <tuple>
#include <utility>

namespace godwit {
namespace {

/// The smallest box that a subtree's ranks can share, if they cut it along the axes of `cuts`.
Int3 least_box(std::span<const Cut> cuts, const Subtree& tree, const Int3& thinnest) {
  if (tree.is_block()) return thinnest;
  const Cut cut = cuts[tree.node];
  const Int3 below = least_box(cuts, tree.side(cut, true), thinnest);
  Int3 least = least_box(cuts, tree.side(cut, false), thinnest);
  for (int d = 0; d < 3; ++d)
    least[d] = d == cut.axis ? least[d] + below[d] : std::max(least[d], below[d]);
  return least;
}

/// The last cell in [low, high] for which `holds`, or `low` if there is none. Once `holds` is
/// false, it must be so for all higher cells.
template <class Predicate>
int last_cell_where(int low, int high, const Predicate& holds) {
  while (low < high) {
    const int middle = std::midpoint(high, low);  // rounds up
    if (holds(middle)) {
      low = middle;
    } else {
      high = middle - 1;
    }
  }
  return low;
}

}  // namespace

class Balancer::Histogram {
 public:
  /// Collective.
  Histogram(const Communicator& comm, const Box& box, int axis, const std::vector<Sample>& samples,
            double cell_cost)
      : axis_(axis),
        lower_(box.lower[axis]),
        layer_cost_(cell_cost * static_cast<double>(box.volume()) / box.extent(axis)),
        layer_cells_(static_cast<double>(box.volume()) / box.extent(axis)),
        layers_(box.extent(axis)) {
    // The slices span only the samples, so that a clump is resolved however long the box is.
    std::array<int, 2> ends{box.upper[axis] - 1, -box.lower[axis]};
    for (const Sample& sample : samples)
      ends = {std::min(ends[0], sample.cell[axis]), std::min(ends[1], -sample.cell[axis])};
    MPI_Allreduce(MPI_IN_PLACE, ends.data(), 2, MPI_INT, MPI_MIN, comm.get());
    first_ = ends[0];
    const int span = std::max(0, -ends[1] - first_);
    width_ = span / most_slices + 1;
    below_.resize(span / width_ + 2);
    for (const Sample& sample : samples)
      below_[1 + (sample.cell[axis] - first_) / width_] += sample.weight;
    MPI_Allreduce(MPI_IN_PLACE, below_.data(), static_cast<int>(below_.size()), MPI_DOUBLE, MPI_SUM,
                  comm.get());
    std::partial_sum(below_.begin(), below_.end(), below_.begin());
    // A trace of cost in every cell puts a cut in the middle of where it would not matter.
    layer_cost_ += 1e-6 * std::max(below_.back(), 1.0) / layers_;
  }

  int axis() const { return axis_; }
  double total() const { return below_.back() + layer_cost_ * layers_; }

  /// Of the layers below a cell.
  double cost_below(int cell) const {
    return layer_cost_ * std::clamp(cell - lower_, 0, layers_) + weight_below(cell);
  }

  /// The part of the cuts [least, most] that leaves both sides within their memory; or all of
  /// them, if none does.
  std::pair<int, int> cuts_that_fit(int least, int most, const MemoryLimit& limit, int ranks_below,
                                    int ranks_above) const {
    const auto bytes_below = [&](int cell) {
      return limit.cell_bytes * layer_cells_ * (cell - lower_) +
             limit.particle_bytes * weight_below(cell);
    };
    const auto fits_below = [&](int cell) {
      return bytes_below(cell) <= limit.rank_bytes * ranks_below;
    };
    const auto too_much_above = [&](int cell) {
      return bytes_below(lower_ + layers_) - bytes_below(cell) > limit.rank_bytes * ranks_above;
    };
    const int first = last_cell_where(least - 1, most, too_much_above) + 1;
    const int last = last_cell_where(least - 1, most, fits_below);
    return first <= last ? std::pair{first, last} : std::pair{least, most};
  }

  double layer_cost() const { return layer_cost_; }

 private:
  static constexpr int most_slices = 1 << 14;

  double weight_below(int cell) const {
    const int past = std::max(0, cell - first_);
    const int slice = past / width_;
    if (slice + 1 >= std::ssize(below_)) return below_.back();
    return std::lerp(below_[slice], below_[slice + 1], static_cast<double>(past % width_) / width_);
  }

  int axis_;
  int lower_;
  double layer_cost_;
  double layer_cells_;
  int layers_;
  int first_ = 0;              // the layer at which the slices start
  int width_ = 1;              // of a slice, in layers
  std::vector<double> below_;  // the samples' weight below each slice
};

Balancer::Balancer(const Communicator& comm, const Box& grid, const CostModel& costs)
    : comm_(comm.duplicate()), grid_(grid), costs_(costs) {
  const Decomposition even(grid, comm.size());
  Int3 thinnest = on_every_axis(costs.min_cells);
  even.for_each_overlap(grid, [&](int, const Box& block) {
    for (int d = 0; d < 3; ++d) thinnest[d] = std::min(thinnest[d], block.extent(d));
  });

  Communicator ranks = comm.duplicate();
  for (Subtree tree{grid, 0, comm.size(), 0}; !tree.is_block();) {
    const Cut cut = even.cuts()[tree.node];
    Communicator half = ranks.split_at(cut.leaf - tree.first);
    auto exchange = std::make_unique<Nbx>(ranks);
    levels_.push_back({std::move(ranks), std::move(exchange), tree, cut.leaf - tree.first,
                       least_box(even.cuts(), tree.side(cut, true), thinnest),
                       least_box(even.cuts(), tree.side(cut, false), thinnest)});
    ranks = std::move(half);
    tree = tree.side(cut, comm.rank() < cut.leaf);
  }
}

Decomposition Balancer::balance(std::vector<Sample> samples, const Decomposition& current,
                                const MemoryLimit& limit) {
  // The first rank of each subtree fills in its cut, and a sum gives every rank all of them.
  std::vector<Cut> cuts(current.cuts().size(), Cut{0, 0, 0});
  Box box = grid_;
  for (const Level& level : levels_) {
    Cut cut = choose(level, box, samples, current.cuts()[level.tree.node], limit);
    // A sum of doubles may differ in its last bit between ranks, and so may their choices.
    MPI_Bcast(&cut, 3, MPI_INT, 0, level.comm.get());
    if (level.comm.rank() == 0) cuts[level.tree.node] = cut;
    const bool below = comm_.rank() < cut.leaf;
    (below ? box.upper : box.lower)[cut.axis] = cut.cell;
    if (level.comm.size() > 2) swap_strays(level, cut, samples);
  }
  MPI_Allreduce(MPI_IN_PLACE, cuts.data(), 3 * static_cast<int>(cuts.size()), MPI_INT, MPI_SUM,
                comm_.get());
  return {grid_, std::move(cuts)};
}

Balancer::Candidate Balancer::assess(const Level& level, const Histogram& histogram,
                                     int cell) const {
  const double below = histogram.cost_below(cell) / histogram.total();
  const double share = static_cast<double>(level.ranks_below) / level.comm.size();
  const double in_layer = (histogram.cost_below(cell + 2) - histogram.cost_below(cell - 2)) / 4;
  return {{histogram.axis(), cell, level.tree.first + level.ranks_below},
          std::max(below / share, (1 - below) / (1 - share)),
          in_layer * costs_.cells_per_step[histogram.axis()] + histogram.layer_cost()};
}

Cut Balancer::choose(const Level& level, const Box& box, const std::vector<Sample>& samples,
                     const Cut& current, const MemoryLimit& limit) const {
  const double sampled = level.comm.sum(static_cast<double>(samples.size()));
  // Loads that are closer than this cannot be told apart, or are not worth it.
  const double noise = std::min(0.005 + 3 / std::sqrt(sampled + 1), 0.03);

  std::vector<Candidate> best;  // on each axis that has room
  std::optional<Candidate> standing;
  for (const int axis : {2, 1, 0}) {
    int least = box.lower[axis] + level.least_below[axis];
    int most = box.upper[axis] - level.least_above[axis];
    bool room = least <= most;
    for (int d = 0; d < 3; ++d) {
      room = room && box.extent(d) >= std::max(level.least_below[d], level.least_above[d]);
    }
    if (!room) continue;

    const Histogram histogram(level.comm, box, axis, samples, costs_.cell_cost);
    std::tie(least, most) = histogram.cuts_that_fit(least, most, limit, level.ranks_below,
                                                    level.comm.size() - level.ranks_below);
    const double target = histogram.total() * level.ranks_below / level.comm.size();
    const int low =
        last_cell_where(least, most, [&](int cell) { return histogram.cost_below(cell) < target; });
    const int high = std::min(low + 1, most);
    best.push_back(
        std::min(assess(level, histogram, low), assess(level, histogram, high),
                 [](const Candidate& a, const Candidate& b) { return a.load < b.load; }));
    if (axis != current.axis) continue;
    best.back().traffic /= 1.5;  // A cut that turns moves half of everything.
    if (least <= current.cell && current.cell <= most)
      standing = assess(level, histogram, current.cell);
  }

  // The even decomposition's axis always has room. Of the cuts that balance about as well as any,
  // take the one that stands, or else the one with the least traffic.
  double good = best.at(0).load;
  for (const Candidate& candidate : best) good = std::min(good, candidate.load);
  good *= 1 + noise;
  if (standing && standing->load <= good) return standing->cut;
  std::erase_if(best, [&](const Candidate& candidate) { return candidate.load > good; });
  return std::min_element(
             best.begin(), best.end(),
             [](const Candidate& a, const Candidate& b) { return a.traffic < b.traffic; })
      ->cut;
}

void Balancer::swap_strays(const Level& level, const Cut& cut, std::vector<Sample>& samples) {
  const int rank = level.comm.rank();
  const int ranks_above = level.comm.size() - level.ranks_below;
  const bool below = rank < level.ranks_below;
  const int partner = below ? level.ranks_below + rank % ranks_above
                            : (rank - level.ranks_below) % level.ranks_below;
  const auto first_stray = std::partition(
      samples.begin(), samples.end(),
      [&](const Sample& sample) { return (sample.cell[cut.axis] < cut.cell) == below; });
  const auto strays = std::as_bytes(std::span(first_stray, samples.end()));
  const std::vector<Message> sends(strays.empty() ? 0 : 1, {partner, 0, std::ssize(strays)});
  HostInbox<Sample> inbox;
  const auto received = level.exchange->exchange(strays, sends, inbox);
  const auto arrivals = inbox.contents({0, 0, total_bytes(received)});
  samples.erase(first_stray, samples.end());
  samples.insert(samples.end(), arrivals.begin(), arrivals.end());
}

}  // namespace godwit
