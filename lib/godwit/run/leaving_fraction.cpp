// A particle that starts at x and moves by s in each step is at x + t s after t steps, if a
// periodic or reflecting axis is unfolded. It changes rank in step t if it is in a block before
// that step, and elsewhere in the domain after it. The axes are independent, so the chance of that
// follows from chances along each axis: exact integrals over x, and sums over samples of s and t.
#include "godwit/run/leaving_fraction.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <utility>
#include <vector>

#include "godwit/comm/hash.hpp"

namespace godwit {
namespace {

/// A step that stands for `weight` steps around it.
struct SampledStep {
  std::int64_t step;
  double weight;
};

/// The early steps are sampled more densely, since absorbing walls may soon take most particles.
std::vector<SampledStep> sample_steps(std::int64_t steps) {
  std::vector<SampledStep> samples;
  for (std::int64_t first = 0, length = 1; first < steps; first += length) {
    length = std::min({1 + first / 8, 1 + steps / 64, steps - first});
    const auto offset = static_cast<std::int64_t>(hash_id(first) % length);
    samples.push_back({first + offset, static_cast<double>(length)});
  }
  return samples;
}

/// For one block and one step, the chances that a particle is in the block before the step, and
/// then: anywhere; still in the domain; still in the block.
struct Chances {
  double present = 0;
  double survives = 0;
  double stays = 0;
};

/// The motion along one axis. Lengths are in cells.
class AxisMotion {
 public:
  AxisMotion(const Problem& problem, int d, const ConstantMoves& moves,
             std::vector<SampledStep> steps)
      : axis_(problem.domain[d]),
        seed_(hash_id(d)),
        mean_(in_cells(moves.mean[d])),
        spread_(in_cells(moves.spread[d])),
        bin_cells_(1 + (axis_.cells - 1) / most_bins),
        steps_(std::move(steps)) {
    Box slab = problem.domain.box();
    for (slab.lower[d] = 0; slab.lower[d] < axis_.cells; slab.lower[d] += bin_cells_) {
      slab.upper[d] = std::min(slab.lower[d] + bin_cells_, axis_.cells);
      below_bin_.push_back(below_bin_.back() + problem.model->expected_particles(slab));
    }
    const double total = below_bin_.back();
    for (double& part : below_bin_) part = total > 0 ? part / total : 0;
  }

  /// Those of a block with the cells [lower, upper), for each of the sampled steps.
  const std::vector<Chances>& chances(int lower, int upper) {
    std::vector<Chances>& known = known_[{lower, upper}];
    for (std::size_t k = known.size(); k < steps_.size(); ++k) {
      known.push_back(chances_in_step(Interval(lower, upper), steps_[k].step));
    }
    return known;
  }

 private:
  static constexpr int most_bins = 4096;
  using Interval = std::pair<double, double>;
  /// Some stretches of the axis that do not overlap. Any of them may be empty.
  using Stretches = std::array<Interval, 4>;

  /// A longer move than the limit would end the run.
  double in_cells(double move) const {
    const double limit = Axis::max_lengths_away * axis_.cells;
    return std::clamp(move * axis_.cells_per_length, -limit, limit);
  }

  Chances chances_in_step(const Interval& block, std::int64_t step) const {
    const auto t = static_cast<double>(step);
    const Interval whole(0, axis_.cells);
    // With an absorbing wall, only the slow particles are still alive.
    const bool absorbs = axis_.has(Boundary::absorb);
    const double longest_flight = (axis_.has(Boundary::reflect) ? 2.0 : 1.0) * axis_.cells;
    const double fastest = absorbs && step > 0 ? longest_flight / t : std::fabs(mean_) + spread_;
    const double least = std::max(mean_ - spread_, -fastest);
    const double range = std::min(mean_ + spread_, fastest) - least;
    if (range < 0) return {};
    const int samples = range > 0 ? 128 : 1;
    const double weight = range > 0 ? range / (2 * spread_) / samples : 1;
    Chances sum;
    for (int k = 0; k < samples; ++k) {
      // Evenly spaced moves could all be whole multiples of the domain's length.
      const double jitter = static_cast<double>(hash(hash(seed_, step), k)) * 0x1p-64;
      const double move = least + range * (k + jitter) / samples;
      const double flown = absorbs ? t * move : std::fmod(t * move, 2.0 * axis_.cells);
      const Stretches before = starts_that_reach(block, flown);
      const double present = fraction_in_both(before, {whole});
      sum.present += weight * present;
      sum.survives +=
          weight *
          (absorbs ? fraction_in_both(before, starts_that_reach(whole, flown + move)) : present);
      sum.stays += weight * fraction_in_both(before, starts_that_reach(block, flown + move));
    }
    return sum;
  }

  /// Where the particles started that are in a block once they have flown so far.
  Stretches starts_that_reach(const Interval& block, double flown) const {
    const auto [lower, upper] = block;
    const Interval direct(lower - flown, upper - flown);
    if (axis_.boundary == Boundary::absorb) return {direct};
    if (axis_.has(Boundary::absorb)) {
      const double wall = axis_.lower_end() == Boundary::reflect ? 0 : axis_.cells;
      return {direct, Interval(2 * wall - upper - flown, 2 * wall - lower - flown)};
    }
    const bool mirrors = axis_.boundary == Boundary::reflect;
    const double period = mirrors ? 2.0 * axis_.cells : axis_.cells;
    Stretches starts{};
    for (int image = 0; image < (mirrors ? 4 : 2); ++image) {
      const double unfolded = (image < 2 ? lower : -upper) - flown;
      const double first = unfolded - period * (std::floor(unfolded / period) + image % 2);
      starts[image] = {first, first + (upper - lower)};
    }
    return starts;
  }

  /// The fraction of the particles that start in both sets of stretches.
  double fraction_in_both(const Stretches& some, const Stretches& others) const {
    double fraction = 0;
    for (const Interval& a : some) {
      for (const Interval& b : others) {
        const double from = std::max({a.first, b.first, 0.0});
        const double to = std::min({a.second, b.second, static_cast<double>(axis_.cells)});
        if (from < to) fraction += fraction_below(to) - fraction_below(from);
      }
    }
    return fraction;
  }

  double fraction_below(double x) const {
    const int bin = std::min(static_cast<int>(x), axis_.cells - 1) / bin_cells_;
    const int first = bin * bin_cells_;
    return std::lerp(below_bin_[bin], below_bin_[bin + 1],
                     (x - first) / std::min(bin_cells_, axis_.cells - first));
  }

  Axis axis_;
  std::uint64_t seed_;
  double mean_;
  double spread_;
  int bin_cells_;
  std::vector<SampledStep> steps_;
  std::vector<double> below_bin_{0};  // the fraction of the particles that start below each bin
  std::map<std::pair<int, int>, std::vector<Chances>> known_;
};

double predict_leaving_fraction(const Problem& problem, const Decomposition& blocks,
                                const ConstantMoves& moves, const std::vector<SampledStep>& steps) {
  std::array axes{AxisMotion(problem, 0, moves, steps), AxisMotion(problem, 1, moves, steps),
                  AxisMotion(problem, 2, moves, steps)};
  const Partition groups{blocks.ranks(), std::min(blocks.ranks(), 512)};
  double particles = 0;
  double leavers = 0;
  for (int group = 0; group < groups.ranks; ++group) {
    // One block stands for each group of ranks.
    const auto offset = static_cast<std::int64_t>(hash_id(group) % groups.size(group));
    const Box block = blocks.block(static_cast<int>(groups.begin(group) + offset));
    for (std::size_t k = 0; k < steps.size(); ++k) {
      const double weight = steps[k].weight * static_cast<double>(groups.size(group));
      Chances product{weight, weight, weight};
      for (int d = 0; d < 3; ++d) {
        const Chances& along = axes[d].chances(block.lower[d], block.upper[d])[k];
        product = {product.present * along.present, product.survives * along.survives,
                   product.stays * along.stays};
      }
      particles += product.present;
      leavers += product.survives - product.stays;
    }
  }
  // Less than this is the rounding of the differences above.
  return leavers > 1e-13 * particles ? leavers / particles : 0;
}

}  // namespace

std::string describe_leaving_fraction(const Problem& problem, const Decomposition& blocks) {
  if (blocks.ranks() == 1) return {};
  const Hints hints = problem.model->hints();
  // Of other motion, only the first step is predicted, with moves that are right on average.
  const ConstantMoves moves = hints.constant_moves.value_or(
      ConstantMoves{{}, per_axis([&](int d) { return 2 * hints.mean_move[d]; })});
  const std::int64_t steps = hints.constant_moves ? std::max<std::int64_t>(problem.steps, 1) : 1;
  return fmt::format("  leaving   {} {:.3g}% of the particles leave those blocks in a step\n",
                     hints.constant_moves ? "about" : "very roughly",
                     100 * predict_leaving_fraction(problem, blocks, moves, sample_steps(steps)));
}

}  // namespace godwit
