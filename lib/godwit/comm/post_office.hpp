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

  struct Slot {
    std::uint64_t index = 0;
    std::int64_t offset = -1;  // of its row among the words; -1 if the slot is empty
  };

  int home(std::uint64_t index) const;
  /// Where the search for an index starts.
  std::size_t first_slot(std::uint64_t index) const;
  /// The slot that holds an index, or the empty one where it belongs.
  Slot& slot(std::uint64_t index);
  /// Calls `visit(k, slot)` for the index that leads each of some letters.
  template <class Visit>
  void for_each_slot(std::span<const std::uint64_t> letters, int length, const Visit& visit);
  void make_room(std::size_t more_rows);

  Communicator comm_;
  Nbx discovery_;
  int row_length_;
  bool scrambled_;
  Partition homes_;

  // The rows whose home this is. A deque grows without a second copy of itself.
  std::deque<std::uint64_t> words_;
  std::size_t rows_ = 0;
  std::vector<Slot> slots_;  // an open hash table
  std::optional<std::uint64_t> doubled_;
};

}  // namespace godwit
