#pragma once

#include <vector>

#include "godwit/device/buffer.hpp"
#include "godwit/device/loops.hpp"

namespace godwit {

/// Reductions whose results the host does not wait for, but takes after a later fence.
class DeferredSums {
 public:
  DeferredSums() { targets_.reserve(capacity); }

  /// Adds the tallies `term(i)`, for i in [0, count), to `target`, at the latest in `collect`.
  template <class Term>
  void add(Label label, std::int64_t count, const Term& term, Tally& target) {
    if (count == 0) return;
    if (std::ssize(targets_) == capacity) collect();
    Kokkos::parallel_reduce(
        label.str(), Range(0, count),
        KOKKOS_LAMBDA(std::int64_t i, Tally& partial) { partial += term(i); },
        Kokkos::View<Tally, PinnedSpace, Kokkos::MemoryUnmanaged>(&sums_.span()[targets_.size()]));
    targets_.push_back(&target);
    launches_.note(Exec());
  }

  void collect() {
    launches_.wait();
    for (std::size_t k = 0; k < targets_.size(); ++k) *targets_[k] += sums_.span()[k];
    targets_.clear();
  }

 private:
  static constexpr int capacity = 64;

  Buffer<Tally, PinnedSpace> sums_{"deferred sums", capacity};
  std::vector<Tally*> targets_;
  Launches launches_;
};

}  // namespace godwit
