#pragma once

#include <cstdint>

#include "godwit/device/recent_use.hpp"
#include "godwit/particles/records.hpp"

namespace godwit {

/// The places that leavers have left among some items, during a migration. Arrivals take the
/// newest first, which a CPU still has in its cache, and go at the end if there are none.
class Holes {
 public:
  Holes() { shrink(); }

  /// There are so many items, and no holes.
  void reset(std::int64_t items) {
    length_ = items;
    count_ = 0;
  }

  /// The items and holes together, once so many more items have arrived.
  std::int64_t length_with(std::int64_t arrivals) const {
    return length_ + std::max<std::int64_t>(0, arrivals - count_);
  }
  std::int64_t items() const { return length_ - count_; }

  /// Room on the device for the indices of more holes, which the caller's kernel writes.
  std::int64_t* add(std::int64_t count);

  /// Each of these launches kernels. `fill` unpacks records.
  void fill(const Exec& exec, const RecordLayout& layout, const void* records, std::int64_t count);
  /// Moves the last items into the holes that are left.
  void close(const Exec& exec, const RecordLayout& layout);

  /// Between migrations: frees large lists, unless the last two both needed much of them.
  void trim() {
    if (use_.is_wasteful(indices_.span().size_bytes())) shrink();
  }

 private:
  void shrink() {
    indices_.shrink();
    fillers_.shrink();
  }

  Buffer<std::int64_t> indices_{"holes"};
  Buffer<std::int64_t> fillers_{"items that fill holes"};
  std::int64_t length_ = 0;
  std::int64_t count_ = 0;
  RecentUse use_;
};

}  // namespace godwit
