// Predicts what steps would cost on some blocks, from a sample of particles that fly straight on.
// Costs are in units of the time that one of the model's particles takes in a step.
#pragma once

#include <array>
#include <functional>
#include <limits>
#include <span>
#include <vector>

#include "godwit/domain/balancer.hpp"
#include "godwit/domain/domain.hpp"

namespace godwit {

/// A sampled particle. Lengths are in cells, and are measured from the domain's lower corner.
struct Tracer {
  Real3 position;
  Real3 move;    // in a step
  float weight;  // how many particles it stands for
};

/// What a rank's block and particles take in time and in memory.
struct RankCosts {
  /// The cost of a step's work on a block's cells and ghosts.
  double of_grid(const Box& block) const;

  double cell = 0;  // in a step
  Int3 ghost_width{};
  double crossing = 0;      // of sending or receiving one particle
  double step = 0;          // of a step with no particles or cells
  double rebuild = 0;       // of moving to a new block, apart from its cells and particles
  double rebuild_cell = 0;  // for each cell or ghost of that block

  double particle_bytes = 0;
  double field_bytes = 0;  // for each cell, in the fields that are kept when the blocks move
  /// All the bytes that a block needs, apart from its particles.
  std::function<double(const Box&)> grid_bytes = [](const Box& /*block*/) { return 0.0; };
  double capacity = std::numeric_limits<double>::infinity();  // a rank's memory, in bytes
  /// Whether a rank that exceeds its capacity only takes memory that the others then do not need.
  bool memory_is_pooled = false;
};

/// What some blocks would cost over a forecast's steps. Each value is the largest of any rank.
struct Outlook {
  double first_step;
  double mean_step;
  double grid;        // the part of a step's cost that is for cells and ghosts
  double peak_work;   // of particles and grid alone, in any step
  double moved;       // particles that are sent or received in changing to these blocks
  double drifted;     // the change in the number of particles, from the first step to the last
  double rebuild;     // the cost of changing to these blocks, apart from the moved particles
  double over_bytes;  // by which the capacity is exceeded, if it is
};

/// Cuts that travel with a clump, in whole cells.
struct Glide {
  Int3 shift(double steps) const;
  Decomposition apply(const Decomposition& blocks, std::int64_t steps) const;
  bool moves() const { return cells_per_step != Real3{}; }

  Real3 cells_per_step{};
};

class Forecast {
 public:
  /// For the steps [first, first + steps), counted from the time of the tracers. With a
  /// `glide`, the blocks that are assessed travel from the first of those steps on.
  Forecast(const Domain& domain, std::span<const Tracer> tracers, double first, double steps,
           const Glide& glide = {});

  /// Each tracer at another time in those steps. Cuts that balance these samples are right on
  /// average.
  const std::vector<Sample>& samples() const { return samples_; }

  /// Collective, and the same on all ranks. `current` are the blocks that hold the particles and
  /// fields, or null if nothing has been placed yet.
  Outlook assess(const Communicator& comm, const RankCosts& costs, const Decomposition& blocks,
                 const Decomposition* current) const;

 private:
  /// The times at which loads are counted: the first step, then some that are spread over all.
  static constexpr int times = 9;

  /// The cells of one tracer. The glide's shift has been taken off them.
  struct Path {
    std::array<Int3, times> cells;
    std::array<Int3, 2> stretch;  // before and after a few steps that stand for all
    float weight;
    float weight_per_step;  // of that stretch
  };

  std::vector<Sample> samples_;
  std::vector<Path> paths_;
};

}  // namespace godwit
