// Sums over each plane of cells across an axis. All are collective, give every rank the whole
// result, and do not depend on the decomposition.
#pragma once

#include <numeric>
#include <vector>

#include "godwit/comm/reduction.hpp"
#include "godwit/models/state.hpp"

namespace godwit::plasma {

struct PlaneTerm {
  int plane;
  std::int64_t term;
};

/// Of the terms `item(k)`, for k in [0, count) on each rank.
template <class Item>
std::vector<std::int64_t> plane_sums(const State& state, int axis, std::int64_t count,
                                     const Item& item) {
  const int planes = state.domain[axis].cells;
  std::vector<std::int64_t> sums(planes);
  const Buffer<std::int64_t> buffer("sums over planes", sums);
  const auto on_device = buffer.span();
  for_each(
      "plasma: sum over planes", count, KOKKOS_LAMBDA(std::int64_t k) {
        const PlaneTerm found = item(k);
        Kokkos::atomic_add(&on_device[found.plane], found.term);
      });
  copy_async<Kokkos::HostSpace, DeviceSpace>(sums.data(), on_device.data(), planes);
  fence();
  MPI_Allreduce(MPI_IN_PLACE, sums.data(), planes, MPI_INT64_T, MPI_SUM, state.comm.get());
  return sums;
}

/// The largest magnitude of `value(cell)` in the domain. One that is not a number counts as
/// infinite.
template <class Value>
double largest(const State& state, const Value& value) {
  const auto term = KOKKOS_LAMBDA(const Int3& cell) {
    const double magnitude = fabs(value(cell));
    return Tally::of(0, magnitude == magnitude ? magnitude : HUGE_VAL);
  };
  return all_reduce(state.comm, tally_cells("plasma: find the largest", state.block, term)).max;
}

/// The means of `value(cell)`.
template <class Value>
std::vector<double> plane_means(const State& state, int axis, const Value& value) {
  const std::int64_t cells = state.domain.box().volume() / state.domain[axis].cells;
  const FixedPoint scale(largest(state, value), cells);
  const Box block = state.block;
  const auto item = KOKKOS_LAMBDA(std::int64_t k) {
    const Int3 cell = block.cell(k);
    return PlaneTerm{cell[axis], scale.encode(value(cell))};
  };
  std::vector<double> means;
  for (const std::int64_t sum : plane_sums(state, axis, block.volume(), item)) {
    means.push_back(scale.decode(sum) / static_cast<double>(cells));
  }
  return means;
}

inline double mean_of(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

}  // namespace godwit::plasma
