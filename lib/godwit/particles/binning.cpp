#include "godwit/particles/binning.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "godwit/device/teams.hpp"

namespace godwit {
namespace {

enum : std::uint8_t { bad_index, listed_twice, bad_destination, kinds_of_fault };

/// Gives each leaver its slot, and its place among those of that slot. Leavers go to few ranks, so
/// a chunk or a team counts its own first, and adds to a slot's count once.
struct CountLeavers {
  static constexpr int table_size = 128;
  static constexpr std::size_t scratch_bytes =
      table_size * (2 * sizeof(int) + sizeof(std::int64_t));

  /// A CPU thread's share.
  KOKKOS_FORCEINLINE_FUNCTION void operator()(std::int64_t first, std::int64_t last) const {
    std::int64_t faulty = 0;
    GODWIT_INDEPENDENT_ITERATIONS
    for (std::int64_t k = first; k < last; ++k) faulty |= copy_one(k) ? 0 : 1;
    for (std::int64_t k = first; faulty != 0 && k < last; ++k) note_fault(k);

    for (std::int64_t chunk = first; chunk < last; chunk += chunk_size) {
      const int length = chunk_length(chunk, last);
      for (std::uint64_t left = ~std::uint64_t{0} >> (64 - length); left != 0;) {
        const int slot = slots[chunk + countr_zero(left)];
        std::uint64_t members = 0;
        for (std::int64_t j = 0; j < length; ++j) {
          members |= static_cast<std::uint64_t>(slots[chunk + j] == slot) << j;
        }
        left &= ~members;
        std::int64_t place = take_places(slot, popcount(members));
        if (popcount(members) == length) {
          for (std::int64_t j = 0; j < length; ++j) places[chunk + j] = place + j;
          break;
        }
        for (; members != 0; members &= members - 1) places[chunk + countr_zero(members)] = place++;
      }
    }
  }

  /// A GPU's team counts in a hash table. A leaver whose slot finds no entry there counts alone.
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Team& team) const {
    auto* const firsts = team.scratch<std::int64_t>(table_size);
    int* const keys = team.scratch<int>(table_size);
    int* const members = team.scratch<int>(table_size);
    const auto entry_of = [&](int slot) {
      for (int tried = 0; tried < 8; ++tried) {
        const auto entry = static_cast<int>((slot * 0x9e3779b9U >> 25) + tried) % table_size;
        const int key = Kokkos::atomic_compare_exchange(&keys[entry], -1, slot);
        if (key == -1 || key == slot) return entry;
      }
      return -1;
    };
    team.share(table_size, [&](int entry) {
      keys[entry] = -1;
      members[entry] = 0;
    });
    // Until the last pass, a negative place stands for an entry and a place within it.
    team.share(team.length, [&](int j) {
      const std::int64_t k = team.first + j;
      if (!copy_one(k)) note_fault(k);
      const int entry = entry_of(slots[k]);
      places[k] = entry < 0 ? take_places(slots[k], 1)
                            : -1 - (fetch_add(members[entry], 1) * table_size + entry);
    });
    team.share(table_size, [&](int entry) {
      if (keys[entry] >= 0) firsts[entry] = take_places(keys[entry], members[entry]);
    });
    team.share(team.length, [&](int j) {
      const std::int64_t code = -1 - places[team.first + j];
      if (code >= 0) places[team.first + j] = firsts[code % table_size] + code / table_size;
    });
  }

  /// Returns whether the leaver is sound. One that is not is taken as item 0, to be deleted.
  KOKKOS_FORCEINLINE_FUNCTION bool copy_one(std::int64_t k) const {
    const std::int64_t item = leavers[k];
    const std::int64_t rank = destinations[k];
    const bool sound = all(item >= 0, item < items, rank >= no_rank, rank < ranks);
    copy[k] = sound ? item : 0;
    slots[k] = sound ? static_cast<int>(rank - no_rank) : 0;
    return sound;
  }

  KOKKOS_FORCEINLINE_FUNCTION void note_fault(std::int64_t k) const {
    if (leavers[k] < 0 || leavers[k] >= items) {
      faults[bad_index] = {1, leavers[k]};
    } else if (destinations[k] < no_rank || destinations[k] >= ranks) {
      faults[bad_destination] = {1, leavers[k]};
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION std::int64_t take_places(int slot, std::int64_t count) const {
    const std::int64_t before = fetch_add(counts[slot], count);
    if (before == 0) slots_in_use[1 + fetch_add(slots_in_use[0], 1)] = slot;
    return before;
  }

  IntegerList leavers;
  IntegerList destinations;
  std::int64_t items;
  int ranks;
  std::int64_t* copy;
  int* slots;
  std::int64_t* places;
  std::int64_t* counts;
  int* slots_in_use;
  Binning::Fault* faults;
};

}  // namespace

Binning::Binning(int ranks)
    : ranks_(ranks),
      places_("leavers' places"),
      slots_("leavers' destinations"),
      counts_("leavers for each rank", std::vector<std::int64_t>(ranks + 1)),
      starts_("first place for each rank", ranks + 1),
      slots_in_use_("ranks with leavers", std::vector<int>(ranks + 2)),
      seen_("marks of leavers"),
      bins_("bins", ranks + 2),
      faults_("faults of leavers", kinds_of_fault) {
  std::ranges::fill(faults_.span(), Fault{});
  shrink();
}

// A first leaver may come long after the start, and should find room without an allocation.
void Binning::shrink() {
  places_.shrink();
  slots_.shrink();
}

void Binning::check_distinct(const Exec& exec, std::int64_t items, const IntegerList& leavers) {
  if (seen_.size() <= items / 32 + 1) {
    seen_ =
        Buffer<std::uint32_t>("marks of leavers", std::vector<std::uint32_t>(items / 16 + 4096));
  }
  std::uint32_t* const out_of_order = seen_.span().data();
  std::uint32_t* const marks = out_of_order + 1;
  Fault* const faults = faults_.span().data();
  const std::int64_t count = leavers.size();
  // A list in ascending order cannot name an item twice, and is not marked.
  for_each_share(
      exec, "distributor: check the order", 1, count,
      KOKKOS_LAMBDA(std::int64_t first, std::int64_t last) {
        std::int64_t descents = 0;
        for (std::int64_t k = first; k < last; ++k)
          descents += leavers[k] <= leavers[k - 1] ? 1 : 0;
        if (descents > 0) *out_of_order = 1;
      });
  for (const bool clearing : {false, true}) {
    for_each_share(
        exec, "distributor: mark the leavers", 0, count,
        KOKKOS_LAMBDA(std::int64_t first, std::int64_t last) {
          for (std::int64_t k = first; k < last && *out_of_order != 0; ++k) {
            const std::int64_t item = leavers[k];
            if (item < 0 || item >= items) continue;
            const std::uint32_t bit = 1U << item % 32;
            if (clearing) {
              marks[item / 32] = 0;
            } else if ((fetch_or(marks[item / 32], bit) & bit) != 0) {
              faults[listed_twice] = {1, item};
            }
          }
        });
  }
  for_each(
      exec, "distributor: forget the order", count > 1 ? 1 : 0,
      KOKKOS_LAMBDA(std::int64_t) { *out_of_order = 0; });
}

void Binning::sort(const Exec& exec, std::int64_t items, const IntegerList& leavers,
                   const IntegerList& destinations, std::int64_t* copy) {
  const std::int64_t count = leavers.size();
  places_.reserve(count);
  slots_.reserve(count);
  int* const slots = slots_.span().data();
  int* const in_use = slots_in_use_.span().data();
  std::int64_t* const places = places_.span().data();
  std::int64_t* const counts = counts_.span().data();
  std::int64_t* const starts = starts_.span().data();
  Bin* const bins = bins_.span().data();

  const CountLeavers kernel{leavers, destinations, items,  ranks_, copy,
                            slots,   places,       counts, in_use, faults_.span().data()};
  const Label label = "distributor: count";
  if constexpr (gpu_shapes) {
    for_each_team(exec, label, 0, count, longest_stretch / 4, CountLeavers::scratch_bytes, kernel);
  } else {
    for_each_share(exec, label, 0, count, kernel);
  }
  for_each(
      exec, "distributor: lay out bins", 1, KOKKOS_LAMBDA(std::int64_t) {
        std::int64_t first = 0;
        for (int b = 0; b < in_use[0]; ++b) {
          const int slot = in_use[1 + b];
          bins[b] = {slot + no_rank, first, counts[slot]};
          starts[slot] = first;
          first += counts[slot];
          counts[slot] = 0;
        }
        bins[in_use[0]] = {no_rank, first, 0};
        in_use[0] = 0;
      });
  if (!gpu_shapes && bins[0].count == count) return;  // One bin starts at 0.
  for_each_share(
      exec, "distributor: assign places", 0, count,
      KOKKOS_LAMBDA(std::int64_t first, std::int64_t last) {
        for (std::int64_t k = first; k < last; ++k) places[k] += starts[slots[k]];
      });
}

std::span<const Binning::Bin> Binning::bins() {
  const auto faults = faults_.span();
  if (const auto fault = std::ranges::find(faults, 1, &Fault::found); fault != faults.end()) {
    const std::int64_t item = fault->item;
    const auto kind = fault - faults.begin();
    std::ranges::fill(faults, Fault{});
    if (kind == bad_destination) throw InvalidDestination(item);
    throw std::invalid_argument("the leavers include " + std::to_string(item) +
                                (kind == bad_index ? ", which is no item's index" : " twice"));
  }
  const auto all_bins = bins_.span();
  return {all_bins.begin(), std::ranges::find(all_bins, 0, &Bin::count)};
}

}  // namespace godwit
