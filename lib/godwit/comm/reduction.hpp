#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "godwit/comm/shared_window.hpp"
#include "godwit/comm/tally.hpp"

namespace godwit {

/// Combines tallies over all ranks in one nonblocking reduction. Started after one step and
/// finished after the next, it has long been complete, so no rank waits for it.
class LaggedReduction {
 public:
  /// With `use_window`, ranks that are all on one node read each other's terms in shared memory.
  LaggedReduction(const Communicator& comm, std::size_t tallies, bool use_window = false);
  LaggedReduction(const LaggedReduction&) = delete;
  LaggedReduction& operator=(const LaggedReduction&) = delete;
  ~LaggedReduction();

  /// Collective. `local` is copied. The reduction before this one must have been finished.
  void start(std::span<const Tally> local);

  /// Lets the reduction advance, without waiting.
  void progress();

  /// Waits for the result of the last `start`, which is valid until the next.
  std::span<const Tally> finish();

 private:
  std::byte* slot(int rank) const;

  Communicator comm_;
  std::vector<Tally> tallies_;
  bool under_way_ = false;
  MPI_Request request_ = MPI_REQUEST_NULL;
  MPI_Datatype type_ = MPI_DATATYPE_NULL;
  MPI_Op op_ = MPI_OP_NULL;
  std::optional<SharedWindow> window_;
  std::size_t slot_bytes_ = 0;
  std::uint64_t round_ = 0;
};

/// The same reduction, blocking: for set-up and the final checks, never for a step.
std::vector<Tally> all_reduce(const Communicator& comm, std::vector<Tally> local);
Tally all_reduce(const Communicator& comm, const Tally& local);

}  // namespace godwit
