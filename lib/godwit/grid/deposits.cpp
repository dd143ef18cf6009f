#include "godwit/grid/deposits.hpp"

namespace godwit {

Deposits::Deposits(const std::string& name, const Domain& domain, const Box& block,
                   const Int3& ghost_width, int components, bool tiled)
    : sums_(name, block, ghost_width, components),
      copies_(name, block, ghost_width, (cpu_threads() - 1) * components),
      tiled_(tiled),
      plan_(domain, block, block.grown(ghost_width), components) {}

void Deposits::finish() const {
  const auto sums = sums_.view().values;
  const auto copies = copies_.view().values;
  const std::int64_t size = copies.empty() ? 0 : std::ssize(sums);
  for_each(
      "deposits: add the threads' copies", (size + chunk_size - 1) / chunk_size,
      KOKKOS_LAMBDA(std::int64_t chunk) {
        const std::int64_t first = chunk * chunk_size;
        const int length = chunk_length(first, size);
        for (std::size_t at = first; at < copies.size(); at += size) {
          // Most of a copy is not used, and stays in every core's cache if it is only read.
          std::int64_t used = 0;
          for (int j = 0; j < length; ++j) used |= copies[at + j];
          if (used == 0) continue;
          GODWIT_INDEPENDENT_ITERATIONS
          for (int j = 0; j < length; ++j) {
            sums[first + j] += copies[at + j];
            copies[at + j] = 0;
          }
        }
      });
}

}  // namespace godwit
