#include <set>

#include "godwit/core.hpp"
#include "spy.hpp"
#include "support.hpp"

namespace godwit::test {
namespace {

using Edges = std::array<Edge, 3>;

/// The cell that a ghost stands for, found by walking; none beyond an open edge.
std::optional<Int3> image(const Box& grid, const Edges& edges, Int3 cell) {
  for (int d = 0; d < 3; ++d) {
    const int n = grid.extent(d);
    while (cell[d] < 0 || cell[d] >= n) {
      if (edges[d] == Edge::open) return std::nullopt;
      if (cell[d] < 0) cell[d] = edges[d] == Edge::periodic ? cell[d] + n : -1 - cell[d];
      if (cell[d] >= n) cell[d] = edges[d] == Edge::periodic ? cell[d] - n : 2 * n - 1 - cell[d];
    }
  }
  return cell;
}

/// Different for every cell, component and salt, with no symmetry, and exact in a float.
int label(const Int3& cell, int component, int salt) {
  return 1 + cell[0] + 13 * (cell[1] + 17 * (cell[2] + 11 * (component + 3 * salt)));
}

/// Calls `visit(cell, component, value)` for a field's stored values, on the host, and keeps
/// changes.
template <class View, class Visit>
void visit_values(const View& field, const Box& stored, const Visit& visit) {
  std::vector values = to_host(std::span(field.data(), field.span()));
  for (std::int64_t i = 0; i < stored.volume(); ++i) {
    const Int3 cell = stored.cell(i);
    std::int64_t at = 0;
    for (int d = 0; d < 3; ++d) at += (cell[d] - stored.lower[d]) * std::int64_t(field.stride(d));
    for (int c = 0; c < (static_cast<int>(View::rank) > 3 ? field.extent_int(3) : 1); ++c)
      visit(cell, c, values[at + (c > 0 ? c * field.stride(3) : 0)]);
  }
  to_device(std::span(field.data(), field.span()), values);
}

template <class View>
View make_field(const Box& stored) {
  return View("test", stored.extent(0), stored.extent(1), stored.extent(2));
}

template <class... Views>
void check_halo_by(const Decomposition& blocks, const Ghosts& ghosts, GpuAware gpu_aware,
                   bool use_window) {
  const Communicator comm = world();
  const Box grid = blocks.grid();
  const auto stored_on = [&](int rank) {
    return blocks.block(rank).empty() ? Box{} : blocks.block(rank).grown(ghosts.width);
  };
  const Box block = blocks.block(comm.rank());
  const Box stored = stored_on(comm.rank());
  const std::tuple fields{make_field<Views>(stored)...};
  TrafficLog log;
  Halo halo(comm.get(), blocks, {ghosts, gpu_aware, &log, /*piece_bytes=*/1000, use_window},
            std::get<Views>(fields)...);
  const auto set = [&](const auto& value) {
    (visit_values(std::get<Views>(fields), stored,
                  [&]<class T>(const Int3& cell, int c, T& found) {
                    found = static_cast<T>(value(cell, c));
                  }),
     ...);
  };
  const auto wrong = [&](const auto& value) {
    int count = 0;
    (visit_values(std::get<Views>(fields), stored,
                  [&]<class T>(const Int3& cell, int c, T& found) {
                    count += found != static_cast<T>(value(cell, c));
                  }),
     ...);
    return count;
  };

  for (int round = 0; round < 2; ++round) {
    spy.chaos = round == 0;
    const auto sends = spy.synchronous_sends;
    set([&](const Int3& cell, int c) { return block.contains(cell) ? label(cell, c, round) : -1; });
    halo.start_fill(Exec());
    halo.progress();
    halo.finish_fill(Exec());
    CHECK(wrong([&](const Int3& cell, int c) {
            const auto source = image(grid, ghosts.edges, cell);
            return source ? label(*source, c, round) : -1;
          }) == 0);

    set([&](const Int3& cell, int c) { return label(cell, c, round + comm.rank()) % 1000; });
    halo.start_sum(Exec());
    halo.finish_sum(Exec());
    std::vector<int> sums(grid.volume() * 3);
    for (int rank = 0; rank < comm.size(); ++rank) {
      for (std::int64_t i = 0; i < stored_on(rank).volume() * 3; ++i) {
        const Int3 cell = stored_on(rank).cell(i / 3);
        const auto target = image(grid, ghosts.edges, cell);
        if (target)
          sums[grid.index(*target) * 3 + i % 3] +=
              label(cell, static_cast<int>(i % 3), round + rank) % 1000;
      }
    }
    CHECK(wrong([&](const Int3& cell, int c) {
            return block.contains(cell) ? sums[grid.index(cell) * 3 + c]
                                        : label(cell, c, round + comm.rank()) % 1000;
          }) == 0);
    CHECK(spy.synchronous_sends == sends);  // The plan is made once.
  }
}

/// Halos that are not copied through the host go by MPI, through a window, and by both.
template <class... Views>
void check_halo(const Decomposition& blocks, const Ghosts& ghosts, GpuAware gpu_aware) {
  check_halo_by<Views...>(blocks, ghosts, gpu_aware, /*use_window=*/false);
  if (gpu_aware == GpuAware::off || gpu_shapes) return;
  if (ghosts.width[0] != 2) spy.node_of_rank = [](int rank) { return rank % 3 / 2; };
  check_halo_by<Views...>(blocks, ghosts, gpu_aware, /*use_window=*/true);
  spy.node_of_rank = nullptr;
}

template <class T, class Layout>
using Field3 = Kokkos::View<T, Layout, DeviceSpace>;
struct Odd {
  std::array<std::uint8_t, 3> cell;
};
using Left = Kokkos::LayoutLeft;
using Right = Kokkos::LayoutRight;

}  // namespace

TEST_CASE("ghost fill and ghost sum match a walk over the grid", "[grid]") {
  for (const Int3& cells : {Int3{4, 1, 1}, Int3{2, 2, 2}, Int3{7, 5, 6}, Int3{1, 9, 3}}) {
    if (Box{{}, cells}.volume() < world().size()) continue;
    const Decomposition blocks(Box{{}, cells}, world().size());
    for (const Edges& edges : {Edges{Edge::periodic, Edge::periodic, Edge::periodic},
                               Edges{Edge::mirror, Edge::periodic, Edge::open}}) {
      for (const Int3& width : {on_every_axis(0), on_every_axis(1), on_every_axis(2),
                                on_every_axis(5), Int3{3, 0, 1}}) {
        CAPTURE(cells, edges, width);
        check_halo<Field3<double*** [3], Right>, Field3<float***, Left>,
                   Field3<std::int64_t*** [2], Left>>(blocks, {width, edges}, usual_gpu_aware());
        check_halo<Field3<int***, Right>>(blocks, {width, edges}, GpuAware::off);
      }
    }
  }
}

TEST_CASE("a halo serves blocks that the ranks give, empty ones too", "[grid]") {
  const Decomposition blocks = Decomposition::from_boxes(MPI_COMM_WORLD, uneven_block(world()));
  for (const int width : {1, 4}) {
    check_halo<Field3<double*** [3], Left>, Field3<int***, Right>>(
        blocks, {on_every_axis(width), {Edge::periodic, Edge::mirror, Edge::periodic}},
        usual_gpu_aware());
  }
}

TEST_CASE("a halo sends one message to each neighbour, for all its fields", "[grid]") {
  const Communicator comm = world();
  const Decomposition blocks(Box{{}, {8, 6, 4}}, comm.size());
  const Box stored = blocks.block(comm.rank()).grown({1, 1, 1});
  std::set<int> owners;
  for (std::int64_t i = 0; i < stored.volume(); ++i) {
    owners.insert(owner_of(blocks, image(blocks.grid(), {}, stored.cell(i)).value()));
  }
  Halo halo(comm.get(), blocks, {.ghosts = {.width = {1, 1, 1}}},
            make_field<Field3<float***, Left>>(stored),
            make_field<Field3<char*** [3], Right>>(stored));
  const auto starts = spy.persistent_starts;
  halo.start_fill(Exec());
  halo.finish_fill(Exec());
  CHECK(spy.persistent_starts - starts == 2 * (std::ssize(owners) - 1));
}

TEST_CASE("a halo fills values of any type, in a slice of a larger View", "[grid]") {
  const Decomposition blocks(Box{{}, {5, 4, 3}}, world().size());
  const Box block = blocks.block(world().rank());
  const Box stored = block.grown({2, 1, 1});
  const auto whole = make_field<Field3<Odd*** [2], Right>>(stored);
  const auto cell_as_value = [](const Int3& cell) {
    return per_axis([&](int d) { return static_cast<std::uint8_t>(cell[d]); });
  };
  const std::array<std::uint8_t, 3> unset{99, 99, 99};
  visit_values(whole, stored, [&](const Int3& cell, int, Odd& value) {
    value.cell = block.contains(cell) ? cell_as_value(cell) : unset;
  });
  Halo halo(MPI_COMM_WORLD, blocks, {.ghosts = {.width = {2, 1, 1}}},
            Kokkos::subview(whole, Kokkos::ALL, Kokkos::ALL, Kokkos::ALL, 1));
  halo.start_fill(Exec());
  halo.finish_fill(Exec());
  int wrong = 0;
  visit_values(whole, stored, [&](const Int3& cell, int c, const Odd& value) {
    const bool set = c == 1 || block.contains(cell);
    wrong += value.cell != (set ? cell_as_value(image(blocks.grid(), {}, cell).value()) : unset);
  });
  CHECK(wrong == 0);
  CHECK_THROWS_WITH(halo.start_sum(Exec()), "a halo can sum only numbers of 4 or 8 bytes");
}

TEST_CASE("a halo refuses misuse, and a bad argument on every rank", "[grid]") {
  using Scalar = Field3<double***, Left>;
  const Communicator comm = world();
  const bool last = comm.rank() == comm.size() - 1;
  const Decomposition blocks(Box{{}, {8, 6, 4}}, comm.size());
  const auto make = [&](const Decomposition& given, int width, int stored_width) {
    return Halo(comm.get(), given, {.ghosts = {.width = on_every_axis(width)}},
                make_field<Scalar>(blocks.block(comm.rank()).grown(on_every_axis(stored_width))));
  };
  CHECK_THROWS_AS(make(blocks, 1, last ? 2 : 1), InputError);
  CHECK_THROWS_AS(make(Decomposition(blocks.grid(), comm.size() + 1), 1, 1), InputError);
  if (comm.size() > 1) CHECK_THROWS_AS(make(blocks, last ? 2 : 1, last ? 2 : 1), InputError);

  const auto field = make_field<Scalar>(blocks.block(comm.rank()));
  CHECK_THROWS_WITH(Halo(comm.get(), blocks, {}, field, field), "a halo was given one field twice");
  CHECK_THROWS_AS(Decomposition(Box{{1, 1, 1}, {9, 9, 9}}, 2), std::invalid_argument);

  Halo halo = make(blocks, 1, 1);
  CHECK_THROWS_AS(halo.finish_fill(Exec()), std::logic_error);
  halo.start_fill(Exec());
  CHECK_THROWS_AS(halo.start_sum(Exec()), std::logic_error);
  CHECK_THROWS_AS(halo.finish_sum(Exec()), std::logic_error);
  halo.finish_fill(Exec());
}

}  // namespace godwit::test
