#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "godwit/comm/communicator.hpp"
#include "godwit/comm/tally.hpp"

namespace godwit {

/// Combines tallies over all ranks in one nonblocking reduction. Started after one step and
/// collected after the next, it has long been complete, so no rank waits for it.
class LaggedReduction {
 public:
  LaggedReduction(const Communicator& comm, std::size_t tallies);
  LaggedReduction(const LaggedReduction&) = delete;
  LaggedReduction& operator=(const LaggedReduction&) = delete;
  ~LaggedReduction();

  /// Collective. `local` is copied. The reduction before this one must have been collected.
  void start(std::span<const Tally> local);

  /// The result of the last `start`, valid until the next.
  std::span<const Tally> collect();

 private:
  Communicator comm_;
  std::vector<Tally> tallies_;
  MPI_Request request_ = MPI_REQUEST_NULL;
  MPI_Datatype type_ = MPI_DATATYPE_NULL;
  MPI_Op op_ = MPI_OP_NULL;
};

/// The same reduction, blocking: for set-up and the final checks, never for a step.
std::vector<Tally> all_reduce(const Communicator& comm, std::vector<Tally> local);
Tally all_reduce(const Communicator& comm, const Tally& local);

}  // namespace godwit
