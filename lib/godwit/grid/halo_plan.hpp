#pragma once

#include <cstdint>
#include <vector>

#include "godwit/comm/exchange.hpp"
#include "godwit/domain/decomposition.hpp"
#include "godwit/domain/domain.hpp"

namespace godwit {

/// A run of cells along x, at `here` in a field and at `there` in a message buffer or elsewhere in
/// the field. All three numbers count cells.
struct Row {
  std::int64_t here;
  std::int64_t there;
  std::int64_t cells;
};

/// Where each ghost cell of this rank comes from, and which of its own cells others need.
/// Ghosts may be wider than a block or the domain. Those beyond a wall mirror the cells inside it.
struct HaloPlan {
  /// One message for each peer, back to back in a buffer.
  struct Side {
    struct Peer {
      int rank;
      std::int64_t first_cell;
      std::int64_t cells;
    };
    std::vector<Peer> peers;
    std::vector<Row> rows;
    std::int64_t cells = 0;
  };

  /// Collective: each rank tells the owners which cells it needs, in one sparse exchange.
  HaloPlan(const Domain& domain, const Decomposition& blocks, int rank, const Int3& ghost_width,
           SparseExchange& exchange);

  Box stored;              // the block and its ghosts
  std::vector<Row> local;  // ghosts (`here`) of this rank's own cells (`there`)
  Side ghosts;             // ghosts of other ranks' cells
  Side shared;             // own cells of which other ranks have ghosts
};

}  // namespace godwit
