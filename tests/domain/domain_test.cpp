#include <cmath>
#include <random>

#include "support.hpp"

namespace godwit::test {

TEST_CASE("blocks tile the grid for any number of ranks", "[serial]") {
  for (const Int3& cells :
       {Int3{3, 3, 1}, Int3{1, 1, 13}, Int3{5, 4, 3}, Int3{2, 2, 2}, Int3{17, 1, 6}}) {
    const Box grid{{}, cells};
    for (int ranks = 1; ranks <= grid.volume(); ++ranks) {
      CAPTURE(cells, ranks);
      const Decomposition blocks(grid, ranks);
      std::int64_t volume = 0;
      int faults = 0;
      for (int rank = 0; rank < ranks; ++rank) {
        const Box block = blocks.block(rank);
        volume += block.volume();
        faults += block.empty() ? 1 : 0;
        for (std::int64_t i = 0; i < block.volume(); ++i) {
          const Owner owner = find_owner(blocks.cuts(), grid, block.cell(i));
          faults += owner.rank == rank && owner.block == block ? 0 : 1;
        }
      }
      CHECK(volume == grid.volume());
      CHECK(faults == 0);
    }
  }
}

TEST_CASE("blocks are about equal, on a prime number of ranks too", "[serial]") {
  const Box grid{{}, {128, 100, 90}};
  for (const int ranks : {2, 3, 7, 13, 27, 97}) {
    const Decomposition blocks(grid, ranks);
    std::int64_t largest = 0;
    for (int rank = 0; rank < ranks; ++rank)
      largest = std::max(largest, blocks.block(rank).volume());
    CHECK(100 * largest * ranks < 108 * grid.volume());
  }
}

TEST_CASE("the blocks that overlap a box are those that a search of all finds", "[serial]") {
  const Decomposition blocks({{}, {9, 8, 7}}, 23);
  const Box box{{2, -3, 4}, {6, 3, 12}};
  std::vector<std::pair<int, Box>> expected;
  for (int rank = 0; rank < blocks.ranks(); ++rank) {
    const Box overlap = blocks.block(rank).intersection(box);
    if (!overlap.empty()) expected.emplace_back(rank, overlap);
  }
  std::vector<std::pair<int, Box>> found;
  blocks.for_each_overlap(box, [&](int rank, const Box& part) { found.emplace_back(rank, part); });
  CHECK(found == expected);
}

TEST_CASE("a cell's first position is exact to the last bit", "[serial]") {
  for (const Axis& axis :
       {Axis(10, 0, 1, Boundary::periodic), Axis(6, -0.3, 0.3, Boundary::reflect),
        Axis(49, 1e6 + 0.1, 1e6 + 0.8, Boundary::absorb)}) {
    for (int cell = 1; cell < axis.cells; ++cell) {
      const double first = axis.first_position(cell);
      CHECK(axis.cell(first) == cell);
      CHECK(axis.cell(std::nextafter(first, axis.lower)) == cell - 1);
    }
    CHECK(axis.cell(axis.last) == axis.cells - 1);
  }
}

TEST_CASE("a folded position is never on the excluded bound", "[serial]") {
  for (const Boundary boundary : {Boundary::periodic, Boundary::reflect}) {
    for (const Axis& axis : {Axis(4, 0, 1, boundary), Axis(3, -0.7, 0.1, boundary)}) {
      for (int image = -3; image <= 3; ++image) {
        const double edge = axis.lower + image * axis.length;
        for (const double start :
             {edge, std::nextafter(edge, -9.0), std::nextafter(edge, 9.0), edge - 1e-17, -0.0}) {
          double x = axis.wrap_once(start);
          axis.fold(x);
          CAPTURE(start, x);
          CHECK(axis.contains(x));
        }
      }
    }
  }
}

TEST_CASE("boundaries act over any distance", "[serial]") {
  const auto folded = [](Boundary boundary, double x) {
    const bool reversed = Axis(4, 2, 6, boundary).fold(x);
    return std::pair(x, reversed);
  };
  CHECK(folded(Boundary::periodic, 4003.5) == std::pair(3.5, false));
  CHECK(folded(Boundary::periodic, -11) == std::pair(5.0, false));
  CHECK(folded(Boundary::reflect, 7) == std::pair(5.0, true));
  CHECK(folded(Boundary::reflect, 11) == std::pair(3.0, false));
  CHECK(folded(Boundary::reflect, 1.5) == std::pair(2.5, true));
  CHECK(folded(Boundary::reflect, -3) == std::pair(5.0, false));
  CHECK(folded(Boundary::absorb, 7) == std::pair(7.0, false));
}

}  // namespace godwit::test
