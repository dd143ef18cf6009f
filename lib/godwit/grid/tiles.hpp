#pragma once

#include <algorithm>

#include "godwit/device/backend.hpp"
#include "godwit/domain/box.hpp"

namespace godwit {

/// The axis along which a GPU's tiles run: the last on which a block has several cells.
inline int tile_axis(const Box& block) {
  return block.extent(2) > 1 ? 2 : static_cast<int>(block.extent(1) > 1);
}

/// The sides of the tiles by which a block's particles are sorted, if each reaches so many cells
/// above its own. A tile is a long column of cells. On a CPU, the layers of the fields that are in
/// use fit in a core's cache, and each thread has a slab of tiles, or a part of one. On a GPU, a
/// few layers of the deposits fit in a team's scratch memory.
inline Int3 tile_sides(const Box& block, int reach = 1, int threads = cpu_threads()) {
  const auto parts = [](int whole, int most) { return (whole + most - 1) / most; };
  Int3 most{reach > 1 ? 16 : 64, reach > 1 ? 8 : 16, std::max(8, parts(block.extent(2), threads))};
  if (gpu_shapes) {
    const bool flat = std::min({block.extent(0), block.extent(1), block.extent(2)}) == 1;
    most = on_every_axis(flat ? 16 : 8);
    most[tile_axis(block)] = block.extent(tile_axis(block));
  }
  return per_axis([&](int d) { return parts(block.extent(d), parts(block.extent(d), most[d])); });
}

}  // namespace godwit
