#pragma once

#include "godwit/models/model.hpp"

namespace godwit {

/// About how many bytes a rank needs for its block, apart from the program itself.
struct Footprint {
  Footprint(const Model& model, const Schema& schema, const Domain& domain, const Box& block,
            const ExchangeSettings& exchange = {});

  double total() const { return particles + grid; }

  double particles = 0;
  double grid = 0;
  /// The part of the total that the model and the exchanges take, beside the state.
  double scratch = 0;
};

}  // namespace godwit
