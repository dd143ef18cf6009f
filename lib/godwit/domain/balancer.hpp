#pragma once

#include <limits>
#include <memory>
#include <optional>
#include <vector>

#include "godwit/comm/nbx.hpp"
#include "godwit/domain/decomposition.hpp"

namespace godwit {

/// A cell in which a particle was sampled, and how many particles it stands for.
struct Sample {
  Int3 cell;
  float weight;
};

/// What makes a decomposition good, in units of the time that a particle takes in a step.
struct CostModel {
  double cell_cost = 0;
  Real3 cells_per_step{};  // that particles move along each axis, on average
  int min_cells = 1;       // along each axis of a block, where the even blocks have that many
};

/// A cut leaves neither side with more bytes than its ranks have, where that is possible.
struct MemoryLimit {
  double rank_bytes = std::numeric_limits<double>::infinity();
  double particle_bytes = 0;
  double cell_bytes = 0;
};

/// Weighted recursive bisection. The ranks are halved as in the even decomposition. Each half finds
/// its cut from histograms along the three axes, on a communicator of its own, and then swaps the
/// samples that lie on the wrong side. No rank holds anything for every cell.
class Balancer {
 public:
  /// Collective.
  Balancer(const Communicator& comm, const Box& grid, const CostModel& costs);

  /// Collective. Samples may be on any rank. A cut that is good as it stands is kept.
  Decomposition balance(std::vector<Sample> samples, const Decomposition& current,
                        const MemoryLimit& limit = {});

 private:
  /// One bisection on the way from all ranks down to this one.
  struct Level {
    Communicator comm;
    std::unique_ptr<Nbx> exchange;
    Subtree tree;
    int ranks_below;
    Int3 least_below;  // the smallest box that can still be cut among those ranks
    Int3 least_above;
  };

  struct Candidate {
    Cut cut;
    double load;     // of the heavier side, per rank, over the mean
    double traffic;  // across the cut
  };

  /// The cost in slices of a box along an axis.
  class Histogram;

  Cut choose(const Level& level, const Box& box, const std::vector<Sample>& samples,
             const Cut& current, const MemoryLimit& limit) const;
  Candidate assess(const Level& level, const Histogram& histogram, int cell) const;
  static void swap_strays(const Level& level, const Cut& cut, std::vector<Sample>& samples);

  Communicator comm_;
  Box grid_;
  CostModel costs_;
  std::vector<Level> levels_;
};

}  // namespace godwit
