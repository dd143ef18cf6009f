#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <type_traits>

#include "godwit/comm/communicator.hpp"

namespace godwit {

/// The largest difference in a record, in SI units, and the least id, index or cell that has it.
struct RecordDifference {
  /// Takes two values as they are stored, with their units. The arithmetic is in long double, which
  /// tells any two 64-bit integers apart.
  void add(long double a, double unit_a, long double b, double unit_b, std::uint64_t place) {
    // A product is rounded as a reader of doubles would, so that 1000 times 1e-3 is 1.
    const auto to_si = [](long double value, double unit) -> long double {
      const auto rounded = static_cast<double>(value);
      return rounded == value ? rounded * unit : value * unit;
    };
    // A unit that both share is applied after the subtraction, where it cannot hide a difference.
    const double unit = unit_a == unit_b ? std::fabs(unit_a) : 1;
    if (unit_a != unit_b) {
      a = to_si(a, unit_a);
      b = to_si(b, unit_b);
    }
    for (const long double value : {a, b}) {
      const double size = std::fabs(static_cast<double>(value)) * unit;
      if (std::isfinite(size)) magnitude = std::max(magnitude, size);
    }
    if (a == b || (std::isnan(a) && std::isnan(b))) return;
    const auto gap = static_cast<double>(std::fabs(a - b) * unit);
    const double apart = std::isnan(gap) ? std::numeric_limits<double>::infinity()
                                         : std::max(gap, std::numeric_limits<double>::denorm_min());
    if (apart > largest || (apart == largest && place < where)) where = place;
    largest = std::max(largest, apart);
  }

  static constexpr std::int64_t batch = 512;

  /// The same for up to `batch` pairs of values, whose places are `place(k)`.
  template <class T, class Place>
  void add_batch(const T* a, double unit_a, const T* b, double unit_b, std::int64_t count,
                 const Place& place) {
    if constexpr (std::is_same_v<T, double>) {
      if (!may_be_largest(a, unit_a, b, unit_b, count)) return;
    }
    for (std::int64_t k = 0; k < count; ++k) {
      if (a[k] == 0 && b[k] == 0) continue;  // It may have no place.
      add(a[k], unit_a, b[k], unit_b, place(k));
    }
  }

  /// Takes in the magnitudes of some pairs, and tests whether any of them may be as far apart as
  /// the largest so far. Few are, and this vectorises.
  bool may_be_largest(const double* a, double unit_a, const double* b, double unit_b,
                      std::int64_t count) {
    const bool shared = unit_a == unit_b;
    const double scale_a = shared ? 1 : unit_a;
    const double scale_b = shared ? 1 : unit_b;
    const double unit = shared ? std::fabs(unit_a) : 1;
    const double safely_less = largest * (1 - 0x1p-48) - std::numeric_limits<double>::min();
    const auto size_of = [unit](double value) {  // as bits, which have the same order
      const double size = std::fabs(value) * unit;
      return std::bit_cast<std::int64_t>(size <= std::numeric_limits<double>::max() ? size : 0.0);
    };
    auto size = std::bit_cast<std::int64_t>(magnitude);
    std::int64_t candidates = 0;
    for (std::int64_t k = 0; k < count; ++k) {
      const double x = a[k] * scale_a;
      const double y = b[k] * scale_b;
      size = std::max({size, size_of(x), size_of(y)});
      const std::int64_t near = std::fabs(x - y) * unit < safely_less ? 0 : 1;
      candidates += x == y ? 0 : near;
    }
    magnitude = std::bit_cast<double>(size);
    return candidates > 0;
  }

  /// Collective. Turns each rank's part into the difference over all ranks.
  void reduce(const Communicator& comm) {
    std::array<double, 2> most{largest, magnitude};
    MPI_Allreduce(MPI_IN_PLACE, most.data(), 2, MPI_DOUBLE, MPI_MAX, comm.get());
    where = comm.least(largest == most[0] ? std::optional(where) : std::nullopt).value();
    largest = most[0];
    magnitude = most[1];
  }

  double largest = 0;
  double magnitude = 0;
  std::uint64_t where = 0;
};

}  // namespace godwit
