#include "godwit/grid/deposits.hpp"

namespace godwit {

Deposits::Deposits(const std::string& name, const Box& block, const Int3& ghost_width,
                   int components)
    : sums_(name, block, ghost_width, components),
      copies_(name, block, ghost_width, (cpu_threads() - 1) * components) {}

Depositor Deposits::depositor(std::int64_t count) const {
  return {sums_.view().values, copies_.view().values, share_length(count)};
}

void Deposits::finish() const {
  const auto sums = sums_.view().values;
  const auto copies = copies_.view().values;
  for_each_chunk(
      "deposits:merge", copies.empty() ? 0 : std::ssize(sums), KOKKOS_LAMBDA(const Chunk& chunk) {
        for (std::size_t first = chunk.first; first < copies.size(); first += sums.size()) {
          const auto copy = copies.subspan(first, chunk.length);
          // Most of a copy is not used, and stays in every core's cache if it is only read.
          std::int64_t used = 0;
          chunk.for_each_lane([&](std::int64_t j) { used |= copy[j]; });
          if (used == 0) continue;
          chunk.for_each_lane([&](std::int64_t j) {
            sums[chunk.first + j] += copy[j];
            copy[j] = 0;
          });
        }
      });
}

}  // namespace godwit
