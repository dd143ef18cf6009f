#pragma once

#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>

#include "godwit/device/mirrored_buffer.hpp"
#include "godwit/device/strided_array.hpp"

namespace godwit {

/// The destination of an item that is to be deleted.
inline constexpr int no_rank = -1;

/// An item's destination is neither a rank nor `no_rank`.
class InvalidDestination : public std::invalid_argument {
 public:
  explicit InvalidDestination(std::int64_t index)
      : std::invalid_argument("the destination of item " + std::to_string(index) +
                              " is not a rank; if a router gave it, the position is not finite or "
                              "is far outside the domain"),
        item(index) {}

  std::int64_t item;
  int kind = 0;  // of item, in an `ItemStream`
};

/// A counting sort of leavers by destination. It keeps a counter for every rank, but touches only
/// those of the ranks that leavers go to, so its cost does not grow with the size of the job.
class Binning {
 public:
  /// The leavers for one destination have the places [first, first + count).
  struct Bin {
    int destination;
    std::int64_t first;
    std::int64_t count;
  };

  explicit Binning(int ranks);

  /// Launches the test that a whole list names no item twice. The next `bins` gives the result.
  void check_distinct(const Exec& exec, std::int64_t items, const IntegerList& leavers);

  /// Launches the sort. It also writes a copy of the leavers to `copy`, on the device, in which
  /// every index is below `items` even if the list has a fault.
  void sort(const Exec& exec, std::int64_t items, const IntegerList& leavers,
            const IntegerList& destinations, std::int64_t* copy);

  /// On the device: the place of each leaver in the order of the bins.
  const std::int64_t* places() const { return places_.span().data(); }

  /// After a fence: the bins, until the next sort. Throws `std::invalid_argument` if a leaver was
  /// no item or was listed twice, or if a destination was not valid.
  std::span<const Bin> bins();

  /// Frees the lists, which are as long as the most leavers that there have been.
  void shrink();

  /// One of the items that have some fault, if any has.
  struct Fault {
    std::int64_t found;
    std::int64_t item;
  };

 private:
  int ranks_;
  Buffer<std::int64_t> places_;
  Buffer<int> slots_;  // for each leaver: its destination plus 1, an index to the next two
  Buffer<std::int64_t> counts_;    // all 0 between sorts
  Buffer<std::int64_t> starts_;    // of the bins
  Buffer<int> slots_in_use_;       // how many there are, and then those
  Buffer<std::uint32_t> seen_;     // whether the list is out of order, then a bit for each item
  Buffer<Bin, PinnedSpace> bins_;  // those in use, then an empty one
  Buffer<Fault, PinnedSpace> faults_;
};

}  // namespace godwit
