#include "godwit/particles/distributor.hpp"

#include <algorithm>
#include <stdexcept>

namespace godwit {

void Distributor::send(const Exec& exec, std::int64_t count, const IntegerList& leavers,
                       const IntegerList& destinations, std::span<const StridedArray> arrays) {
  stream_.begin(0, count, arrays);
  try {
    stream_.check_lists(exec, 0, leavers, destinations);
    // Parts let the copies through host memory overlap the messages. There are so few that none
    // must wait for an outbox.
    std::int64_t part = leavers.size();
    if (stream_.through_host() && stream_.takes_parts()) {
      part = std::max(stream_.part_items(0), part / ItemStream::parts_in_flight + 1);
    }
    for (std::int64_t first = 0; first < leavers.size(); first += part) {
      stream_.send(exec, 0, leavers.part(first, part), destinations.part(first, part), arrays);
    }
    stream_.close();
  } catch (const std::logic_error&) {
    stream_.cancel();
    throw;
  }
  leavers.outdate();
  destinations.outdate();
  started_with_.clear();
  for (const StridedArray& array : arrays) started_with_.push_back(array.data);
  first_count_ = count;
  caller_may_resize_ = false;
}

std::int64_t Distributor::receive() {
  if (!stream_.under_way()) throw std::logic_error("no migration has been started");
  while (!stream_.progress(/*may_wait=*/true)) continue;
  return stream_.count(0);
}

void Distributor::require_same_views(std::span<const StridedArray> arrays) const {
  bool same = arrays.size() == started_with_.size();
  for (std::size_t k = 0; same && k < arrays.size(); ++k) {
    if (arrays[k].data == started_with_[k]) continue;
    // New memory may lie where another View's old memory did, so only its length can be checked.
    same = caller_may_resize_ && arrays[k].extents[0] >= first_count_;
  }
  if (!same) {
    throw std::invalid_argument("a migration was given other Views than it was started with");
  }
}

}  // namespace godwit
