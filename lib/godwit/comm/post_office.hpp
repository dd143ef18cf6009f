#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "godwit/comm/nbx.hpp"
#include "godwit/comm/partition.hpp"

namespace godwit {

/// Rows of numbers that are addressed by a global index, without any rank knowing who has which.
/// Each index has a home rank. Holders post their rows to the homes, and askers fetch them there.
/// Partners are found by NBX, and rows travel by neighbourhood collectives.
///
/// Every call is collective; a rank may have nothing to post or to fetch.
class PostOffice {
 public:
  /// For the indices [0, count), which are split evenly among the homes. Without a count, any
  /// 64-bit index may be used: it is scrambled first, so that homes are even however ids cluster.
  PostOffice(const Communicator& comm, int row_length, std::optional<std::int64_t> count = {});

  /// `rows` holds a row for each index. It may be called many times.
  void post(std::span<const std::uint64_t> indices, std::span<const double> rows);

  struct Reply {
    std::vector<double> rows;  // in the order asked; NaN where none was posted
    std::vector<bool> found;
  };

  /// An index may be asked for more than once, and by any number of ranks.
  Reply fetch(std::span<const std::uint64_t> indices);

  /// The least index that was posted more than once. Of its rows, one is kept.
  std::optional<std::uint64_t> least_doubled() const;

 private:
  class Delivery;

  int home(std::uint64_t index) const;
  /// The slot that holds an index, or the empty one where it belongs.
  std::int64_t& slot(std::uint64_t index);
  void file(std::span<const std::uint64_t> letter);

  Communicator comm_;
  Nbx discovery_;
  int row_length_;
  bool scrambled_;
  Partition homes_;

  // The rows whose home this is. A deque grows without a second copy of itself.
  std::deque<std::uint64_t> letters_;  // each an index, then a row
  std::vector<std::int64_t> slots_;    // an open hash table of offsets into them; -1 is empty
  std::optional<std::uint64_t> doubled_;
};

}  // namespace godwit
