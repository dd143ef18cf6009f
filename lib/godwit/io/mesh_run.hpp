// A block's rows are scattered over a mesh's dataset, and would each be a request. So a rank reads
// or writes one run of consecutive cells instead, and the values travel between it and their
// owners. This is known as two-phase I/O.
#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "godwit/comm/relay.hpp"
#include "godwit/domain/decomposition.hpp"

namespace godwit {

/// The grid's axes, from the one that runs fastest in Godwit's files to the slowest.
inline constexpr Int3 x_fastest{0, 1, 2};

/// A run of cells on each rank, and the route to their owners.
class MeshRun {
 public:
  /// Collective.
  MeshRun(Relay& relay, const Decomposition& blocks, const Int3& axes, std::int64_t first,
          std::int64_t count);

  /// This rank's run, among the dataset's values.
  std::int64_t first() const { return first_; }
  std::int64_t count() const { return static_cast<std::int64_t>(route_.departures()); }
  /// The cells of this rank's block that are in any rank's run.
  std::span<const Int3> cells() const { return cells_; }

  /// Collective. `run` has `count` values, and `own` has one for each of `cells`.
  void to_owners(std::span<const double> run, std::span<double> own) {
    relay_->forward(route_, run.data(), own.data());
  }
  void from_owners(std::span<const double> own, std::span<double> run) {
    relay_->backward(route_, own.data(), run.data());
  }

 private:
  Relay* relay_;
  std::int64_t first_;
  Route route_;
  LargeVector<Int3> cells_;
};

/// Collective. Calls `work` for a few runs, which make up this rank's even share of a dataset. All
/// ranks make the same number of calls.
void for_each_mesh_run(const Communicator& comm, const Decomposition& blocks,
                       const std::function<void(MeshRun&)>& work, const Int3& axes = x_fastest);

}  // namespace godwit
