#include <fmt/format.h>

#include <cmath>
#include <random>

#include "godwit/comm/errors.hpp"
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
          faults += owner_of(blocks, block.cell(i)) == rank ? 0 : 1;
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

TEST_CASE("blocks that the ranks give have those owners", "[grid]") {
  const Communicator comm = world();
  const Box mine = uneven_block(comm);
  const std::vector<Box> all = all_gather(comm, std::vector{mine});
  const Decomposition blocks = Decomposition::from_boxes(comm.get(), mine);
  CHECK(blocks.grid() == Box{{}, {6, 6, 4}});
  int faults = 0;
  for (std::int64_t i = 0; i < blocks.grid().volume(); ++i) {
    const Int3 cell = blocks.grid().cell(i);
    faults += all[owner_of(blocks, cell)].contains(cell) ? 0 : 1;
  }
  CHECK(faults == 0);
}

TEST_CASE("blocks with a gap or an overlap are refused on every rank", "[grid]") {
  const Communicator comm = world();
  const auto slabs = [&](int shift) {
    const int lower = 2 * comm.rank() + (comm.rank() == comm.size() - 1 ? shift : 0);
    return Decomposition::from_boxes(comm.get(), {{lower, 0, 0}, {2 * comm.rank() + 2, 3, 3}});
  };
  const int last = comm.size() - 1;
  CHECK_THROWS_WITH(slabs(1), fmt::format("no rank's block has cell ({}, 0, 0)", 2 * last));
  CHECK_THROWS_WITH(
      slabs(-1), last == 0 ? "the block of rank 0 starts below cell 0"
                           : fmt::format("the blocks of ranks {} and {} both have cell ({}, 0, 0)",
                                         last - 1, last, 2 * last - 1));
}

TEST_CASE("the blocks of a Cartesian communicator follow its coordinates", "[grid]") {
  std::array<int, 2> shape{};
  const std::array<int, 2> periodic{};
  MPI_Comm cartesian = MPI_COMM_NULL;
  MPI_Dims_create(world().size(), 2, shape.data());
  MPI_Cart_create(MPI_COMM_WORLD, 2, shape.data(), periodic.data(), 0, &cartesian);
  const Decomposition blocks =
      Decomposition::from_cartesian(cartesian, {3 * shape[0], 2 * shape[1], 5});
  for (int rank = 0; rank < world().size(); ++rank) {
    std::array<int, 2> at{};
    MPI_Cart_coords(cartesian, rank, 2, at.data());
    CHECK(blocks.block(rank) == Box{{3 * at[0], 2 * at[1], 0}, {3 * at[0] + 3, 2 * at[1] + 2, 5}});
  }
  CHECK_THROWS_AS(Decomposition::from_cartesian(MPI_COMM_WORLD, {8, 8, 8}), InputError);
  MPI_Comm_free(&cartesian);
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
          double x = start;
          axis.apply_boundary(x);
          CAPTURE(start, x);
          CHECK(axis.contains(x));
        }
      }
    }
  }
}

TEST_CASE("boundaries act over any distance", "[serial]") {
  const auto folded = [](Boundary boundary, double x) {
    const bool reversed = Axis(4, 2, 6, boundary).apply_boundary(x) < 0;
    return std::pair(x, reversed);
  };
  CHECK(folded(Boundary::periodic, 4003.5) == std::pair(3.5, false));
  CHECK(folded(Boundary::periodic, -11) == std::pair(5.0, false));
  CHECK(folded(Boundary::reflect, 7) == std::pair(5.0, true));
  CHECK(folded(Boundary::reflect, 11) == std::pair(3.0, false));
  CHECK(folded(Boundary::reflect, 1.5) == std::pair(2.5, true));
  CHECK(folded(Boundary::reflect, -3) == std::pair(5.0, false));
  CHECK(folded(Boundary::absorb, 7) == std::pair(7.0, false));
  CHECK(folded(Boundary::reflect_absorb, 1.5) == std::pair(2.5, true));
  CHECK(folded(Boundary::reflect_absorb, -3) == std::pair(7.0, true));
  CHECK(folded(Boundary::reflect_absorb, 6) == std::pair(6.0, false));
  CHECK(folded(Boundary::absorb_reflect, 6) == std::pair(std::nextafter(6.0, 0.0), true));
  CHECK(folded(Boundary::absorb_reflect, 11) == std::pair(1.0, true));
  CHECK(folded(Boundary::absorb_reflect, 1.5) == std::pair(1.5, false));
}

}  // namespace godwit::test
