#include "godwit/comm/id_index.hpp"

#include <algorithm>
#include <bit>
#include <stdexcept>

#include "godwit/comm/hash.hpp"

namespace godwit {

// Calls `visit(k, slot)` with the slot that holds `ids[k]`, or the empty one where it belongs.
// Nearly every slot is a miss in the cache, so many are kept under way.
template <bool Direct, class Visit>
void IdIndex::for_each_slot(std::span<const std::uint64_t> ids, const Visit& visit) const {
  constexpr std::size_t ahead = 32;
  const Number* const slots = slots_.data();
  const std::size_t last = slots_.size() - 1;  // In a direct table it stands for all other ids.
  const auto first_slot = [&](std::size_t k) -> std::size_t {
    if (Direct) return std::min<std::uint64_t>((ids[k] >> spare_bits_) - least_key_, last);
    return hash(1, ids[k]) & last;
  };
  for (std::size_t k = 0; k < ids.size(); ++k) {
    if (k + 2 * ahead < ids.size()) __builtin_prefetch(&slots[first_slot(k + 2 * ahead)]);
    std::size_t at = first_slot(k);
    if (!Direct) {
      const Number soon = k + ahead < ids.size() ? slots[first_slot(k + ahead)] : 0;
      __builtin_prefetch(ids_.data() + (soon == unknown ? 0 : soon));
      while (slots[at] != unknown && ids_[slots[at]] != ids[k]) at = (at + 1) & last;
    }
    visit(k, at);
  }
}

IdIndex::IdIndex(std::span<const std::uint64_t> ids, int spare_bits)
    : ids_(ids), spare_bits_(spare_bits) {
  if (ids.size() >= unknown) throw std::length_error("a rank has over 4e9 ids; use more ranks");
  std::uint64_t least = ~std::uint64_t{0};
  std::uint64_t most = 0;
  for (const std::uint64_t id : ids) {
    least = std::min(least, id);
    most = std::max(most, id);
  }
  least_key_ = least >> spare_bits;
  const std::uint64_t range = (most >> spare_bits) - least_key_;
  direct_ = range < 3 * ids.size();
  slots_.assign(direct_ ? range + 2 : std::bit_ceil(ids.size() * 3 / 2 + 1), unknown);

  const auto enter = [&](std::size_t k, std::size_t at) {
    if (slots_[at] == unknown) {
      slots_[at] = static_cast<Number>(k);
    } else {
      doubled_ = std::min(ids[k], doubled_.value_or(ids[k]));
    }
  };
  direct_ ? for_each_slot<true>(ids, enter) : for_each_slot<false>(ids, enter);
}

void IdIndex::find(std::span<const std::uint64_t> ids, std::span<Number> numbers) const {
  const auto look = [&](std::size_t k, std::size_t at) { numbers[k] = slots_[at]; };
  direct_ ? for_each_slot<true>(ids, look) : for_each_slot<false>(ids, look);
}

}  // namespace godwit
