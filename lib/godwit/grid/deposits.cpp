#include "godwit/grid/deposits.hpp"

namespace godwit {

Deposits::Deposits(const std::string& name, const Box& block, const Int3& ghost_width,
                   int components)
    : sums_(name, block, ghost_width, components),
      copies_(name + " copies", (cpu_threads() - 1) * std::ssize(sums_.view().values)) {
  const auto copies = copies_.span();
  for_each_independent(
      "deposits:clear", std::ssize(copies), KOKKOS_LAMBDA(std::int64_t i) { copies[i] = 0; });
}

Depositor Deposits::depositor(std::int64_t count) const {
  return {sums_.view().values, copies_.span(), share_length(count)};
}

void Deposits::finish() const {
  const auto sums = sums_.view().values;
  for (std::int64_t first = 0; first < copies_.size(); first += std::ssize(sums)) {
    const auto copy = copies_.span().subspan(first, sums.size());
    for_each_chunk(
        "deposits:merge", std::ssize(sums), KOKKOS_LAMBDA(const Chunk& chunk) {
          // Most of a copy is not used, and stays in every core's cache if it is only read.
          std::int64_t used = 0;
          chunk.for_each_lane([&](std::int64_t j) { used |= copy[chunk.first + j]; });
          if (used == 0) return;
          chunk.for_each_lane([&](std::int64_t j) {
            sums[chunk.first + j] += copy[chunk.first + j];
            copy[chunk.first + j] = 0;
          });
        });
  }
}

}  // namespace godwit
