#include "godwit/grid/deposits.hpp"

namespace godwit {

Deposits::Deposits(const std::string& name, const Domain& domain, const Box& block,
                   const Int3& ghost_width, int components, bool tiled, int reach)
    : sums_(name, block, ghost_width, components),
      tiled_(tiled),
      plan_(domain, block, block.grown(ghost_width), components) {
  if (has_windows) windows_ = std::make_unique<DepositWindows>(sums(), block, reach, cpu_threads());
}

void Deposits::finish() const {
  if (windows_) windows_->flush();
}

}  // namespace godwit
