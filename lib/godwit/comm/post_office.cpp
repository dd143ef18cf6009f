#include "godwit/comm/post_office.hpp"

#include <bit>

#include "godwit/comm/hash.hpp"

namespace godwit {

PostOffice::PostOffice(const Communicator& comm, std::int64_t expected)
    : relay_(comm), group_bits_(std::bit_width(static_cast<unsigned>(comm.size())) - 1) {
  const std::int64_t share = expected / comm.size();
  posted_.reserve(share + share / 16 + 1024);
}

// The ids of a group, which differ only in their lowest bits, have consecutive homes from one that
// is chosen by a hash. So a home has at most one of each group, and where ids are dense, the groups
// of its own ids are dense too.
Route PostOffice::route_home(std::span<const std::uint64_t> ids) {
  const std::uint64_t ranks = relay_.comm().size();
  reuse(homes_, ids.size());
  std::ranges::transform(ids, homes_.begin(), [ranks, bits = group_bits_](std::uint64_t id) {
    const std::uint64_t group = id >> bits;
    const std::uint64_t home = ((hash_id(group) >> 32) * ranks >> 32) + (id - (group << bits));
    return static_cast<int>(home < ranks ? home : home - ranks);
  });
  return relay_.plan(homes_);
}

Route PostOffice::post(std::span<const std::uint64_t> ids) {
  Route route = route_home(ids);
  const std::size_t before = posted_.size();
  posted_.resize(before + route.arrivals());
  relay_.forward(route, ids.data(), posted_.data() + before);
  return route;
}

std::optional<std::uint64_t> PostOffice::close() {
  return relay_.comm().least(index_.emplace(posted_, group_bits_).least_doubled());
}

Route PostOffice::ask(std::span<const std::uint64_t> ids) {
  Route route = route_home(ids);
  relay_.forward(route, ids.data(), asked_);
  reuse(numbers_, asked_.size());
  index().find(asked_, numbers_);
  return route;
}

void PostOffice::stop_asking() {
  index_.reset();
  homes_ = LargeVector<int>();
  asked_ = LargeVector<std::uint64_t>();
  numbers_ = LargeVector<IdIndex::Number>();
}

}  // namespace godwit
