#pragma once

#include <cstdint>

#include "godwit/domain/domain.hpp"
#include "godwit/particles/particles.hpp"

namespace godwit {

/// Puts particles in the order of their cells, so that gathers and deposits stay in cache. Results
/// never depend on the order.
class Sorter {
 public:
  static constexpr int bytes_per_cell = 8;
  static constexpr int bytes_per_particle = 16;

  Sorter(const Domain& domain, const Box& block);

  /// Every particle must be in the block.
  void sort(const Particles& particles);

 private:
  Domain domain_;
  Box block_;
  Buffer<std::int64_t> next_;    // per cell: where its next particle goes
  Buffer<std::int64_t> source_;  // per particle: where it comes from
  Buffer<double> column_;
};

}  // namespace godwit
