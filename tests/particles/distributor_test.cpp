// The distributor and the router on a caller's own Views.
#include <algorithm>
#include <numeric>
#include <random>

#include "godwit/comm/hash.hpp"
#include "godwit/core.hpp"
#include "spy.hpp"
#include "support.hpp"

namespace godwit::test {
namespace {

template <class T>
Kokkos::View<T*, DeviceSpace> list_of(const std::vector<T>& values) {
  const Kokkos::View<T*, DeviceSpace> view("list", values.size());
  to_device(std::span(view.data(), view.size()), values);
  return view;
}

template <class View>
auto host_copy(const View& view) {
  return Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), view);
}

struct Tag {
  std::array<char, 5> letters;
  bool operator==(const Tag&) const = default;
};

/// Items whose values, of many types and shapes, all follow from their ids.
struct Items {
  explicit Items(const std::vector<std::int64_t>& numbers)
      : count(std::ssize(numbers)),
        ids(list_of(numbers)),
        left("left", count),
        right("right", count, 2),
        tags("tags", count) {
    const auto host = std::tuple(host_copy(left), host_copy(right), host_copy(tags));
    for (std::int64_t i = 0; i < count; ++i) {
      for (int k = 0; k < 6; ++k) {
        std::get<0>(host)(i, k % 3) = value(numbers[i], k % 3);
        std::get<1>(host)(i, k / 3, k % 3) = static_cast<float>(value(numbers[i], k));
      }
      std::get<2>(host)(i) = tag(numbers[i]);
    }
    Kokkos::deep_copy(left, std::get<0>(host));
    Kokkos::deep_copy(right, std::get<1>(host));
    Kokkos::deep_copy(tags, std::get<2>(host));
  }

  static double value(std::int64_t id, int k) { return static_cast<double>(8 * id + k); }
  static Tag tag(std::int64_t id) {
    return {{'a', static_cast<char>(id % 100), 'b', 'c', static_cast<char>(id / 100 % 100)}};
  }

  /// In their order, with -1 for an item whose values do not belong together.
  std::vector<std::int64_t> numbers() const {
    const auto host =
        std::tuple(host_copy(ids), host_copy(left), host_copy(right), host_copy(tags));
    std::vector<std::int64_t> result;
    for (std::int64_t i = 0; i < count; ++i) {
      const std::int64_t id = std::get<0>(host)(i);
      bool whole = std::get<3>(host)(i) == tag(id);
      for (int k = 0; k < 6; ++k) {
        whole = whole && std::get<1>(host)(i, k % 3) == value(id, k % 3) &&
                std::get<2>(host)(i, k / 3, k % 3) == value(id, k);
      }
      result.push_back(whole ? id : -1);
    }
    return result;
  }

  std::int64_t count;
  Kokkos::View<std::int64_t*, DeviceSpace> ids;
  Kokkos::View<double* [3], Kokkos::LayoutLeft, DeviceSpace> left;
  Kokkos::View<float** [3], Kokkos::LayoutRight, DeviceSpace> right;
  Kokkos::View<Tag*, DeviceSpace> tags;
};

std::vector<std::int64_t> range(std::int64_t first, std::int64_t count) {
  std::vector<std::int64_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

/// The rounds move none, some, all to one rank, and all anywhere. The last two delete some.
std::optional<int> destination_in(int round, std::int64_t id, int ranks) {
  const std::uint64_t draw = hash(round, id);
  if (round == 0 || (round % 3 == 1 && draw % 7 > 1)) return std::nullopt;
  if (round > 3 && draw / 7 % 3 == 0) return no_rank;
  return round == 2 ? 0 : static_cast<int>(draw / 21 % ranks);
}

template <class View>
concept CanBeFinished =
    requires(Distributor& distributor, View& view) { distributor.finish(Exec(), view); };
static_assert(CanBeFinished<Kokkos::View<double*>> && !CanBeFinished<Kokkos::View<const double*>>);
static_assert(!std::is_convertible_v<Kokkos::View<double*>, IntegerList>);

}  // namespace

TEST_CASE("items reach any ranks whole, by every protocol", "[particles]") {
  const Communicator comm = world();
  constexpr int each = 700;
  for (const std::string& protocol : protocol_names()) {
    Distributor distributor(comm.get(),
                            {.protocol = protocol,
                             .gpu_aware = protocol == "nbx" ? GpuAware::off : usual_gpu_aware(),
                             .part_bytes = 4096});
    Items items(range(std::int64_t{each} * comm.rank(), each));
    std::vector<int> homes(static_cast<std::size_t>(each) * comm.size());
    for (std::size_t id = 0; id < homes.size(); ++id) homes[id] = static_cast<int>(id / each);

    for (int round = 0; round < 6; ++round) {
      CAPTURE(protocol, round);
      const auto destination = [&](std::int64_t id) {
        return destination_in(round, id, comm.size());
      };
      const std::vector<std::int64_t> before = items.numbers();
      std::vector<int> leavers;
      for (int i = 0; i < items.count; ++i) {
        if (destination(before[i])) leavers.push_back(i);
      }
      if (round % 2 == 1) std::ranges::shuffle(leavers, std::mt19937(round));
      std::vector<std::int64_t> destinations;
      destinations.reserve(leavers.size());
      for (const int i : leavers) destinations.push_back(destination(before[i]).value());

      distributor.start(Exec(), items.count, list_of(leavers), list_of(destinations), items.ids,
                        items.left, items.right, items.tags);
      for (int k = 0; k < 50 * (round % 2); ++k) distributor.progress();
      items.count = distributor.finish(Exec(), items.ids, items.left, items.right, items.tags);

      std::vector<std::int64_t> expected;
      for (std::int64_t id = 0; id < std::ssize(homes); ++id) {
        if (homes[id] != no_rank) homes[id] = destination(id).value_or(homes[id]);
        if (homes[id] == comm.rank()) expected.push_back(id);
      }
      std::vector<std::int64_t> found = items.numbers();
      std::ranges::sort(found);
      CHECK(found == expected);
    }
  }
}

TEST_CASE("an item that stays may change between start and finish", "[particles]") {
  const Communicator comm = world();
  auto values = list_of<int>({1, 2, 3, 4});
  Distributor distributor(comm.get());
  distributor.start(Exec(), 4, list_of<int>({0, 1}),
                    list_of<int>({no_rank, (comm.rank() + 1) % comm.size()}), values);
  Kokkos::deep_copy(values, list_of<int>({0, 0, 30, 40}));
  CHECK(distributor.finish(Exec(), values) == 3);
  std::vector<int> found = to_host(std::span(values.data(), 3));
  std::ranges::sort(found);
  CHECK(found == std::vector{2, 30, 40});
}

TEST_CASE("an inbox has room for steady traffic, however its messages are timed", "[particles]") {
  const Communicator comm = world();
  if (comm.size() == 1) {
    SUCCEED("one rank gets no messages");
    return;
  }
  constexpr int parts = 3;
  constexpr std::int64_t part = 8192;
  const auto values = list_of(range(0, parts * part));
  const auto next_rank = list_of(std::vector(part, (comm.rank() + 1) % comm.size()));
  const std::array arrays{StridedArray(values)};
  ItemStream stream(comm.get(), {.gpu_aware = usual_gpu_aware()}, 1);

  static int inboxes = 0;
  Kokkos::Tools::Experimental::set_allocate_data_callback(
      [](Kokkos_Profiling_SpaceHandle, const char* name, const void*, std::uint64_t) {
        if (contains(name, "inbox")) ++inboxes;
      });
  const auto migrate = [&](bool one_at_a_time) {
    stream.begin(0, parts * part, arrays);
    for (int k = 0; k < parts; ++k) {
      stream.send(Exec(), 0, list_of(range(k * part, part)), next_rank, arrays);
      stream.flush();
      while (stream.waiting(0) < (one_at_a_time ? 1 : k + 1) * part) stream.progress(false);
      if (one_at_a_time) stream.place(Exec(), 0, arrays);
      MPI_Barrier(comm.get());
    }
    stream.close();
    while (!stream.progress(/*may_wait=*/true)) continue;
    CHECK(stream.finish(Exec(), 0, arrays) == parts * part);
  };
  for (int round = 0; round < 2; ++round) migrate(/*one_at_a_time=*/true);
  const int before = inboxes;
  migrate(/*one_at_a_time=*/false);
  Kokkos::Tools::Experimental::set_callbacks({});
  CHECK((before > 0 && inboxes == before));
}

TEST_CASE("a distributor refuses misuse, and still works afterwards", "[serial]") {
  using Ints = std::vector<int>;
  Distributor distributor(MPI_COMM_SELF);
  auto values = list_of<double>({1, 2, 3});
  const auto start = [&](std::int64_t count, const Ints& leavers, const Ints& destinations) {
    distributor.start(Exec(), count, list_of(leavers), list_of(destinations), values);
  };
  CHECK_THROWS_WITH(distributor.finish(Exec(), values), "no migration has been started");
  CHECK_THROWS_WITH(start(3, {0, 1}, {0}), "there are 2 leavers, but 1 destinations");
  CHECK_THROWS_WITH(start(3, {2, 0, 2}, {0, 0, 0}), "the leavers include 2 twice");
  CHECK_THROWS_WITH(start(2, {2}, {0}), "the leavers include 2, which is no item's index");
  CHECK_THROWS_WITH(start(3, {-1}, {0}), "the leavers include -1, which is no item's index");
  CHECK_THROWS_AS(start(3, {1}, {1}), InvalidDestination);
  CHECK_THROWS_AS(start(3, {1}, {-2}), InvalidDestination);
  CHECK_THROWS_AS(start(4, {}, {}), std::invalid_argument);

  start(3, {2, 0}, {no_rank, no_rank});
  CHECK_THROWS_WITH(start(3, {}, {}), "a migration was started before the last one finished");
  auto others = list_of<float>({1, 2, 3});
  CHECK_THROWS_AS(distributor.finish(Exec(), others), std::invalid_argument);
  CHECK(distributor.finish(Exec(), values) == 1);
  CHECK(host_copy(values)(0) == 2);
  CHECK_THROWS_WITH(distributor.start(Exec(), 3, list_of<int>({}), list_of<int>({}),
                                      list_of<std::int64_t>({1, 2, 3})),
                    "the Views are unlike those of this distributor's first migration");

  Distributor pairs(MPI_COMM_SELF);
  auto second = list_of<double>({4, 5, 6});
  auto empty = list_of<double>({});
  pairs.start(Exec(), 3, list_of<int>({0}), list_of<int>({0}), values, second);
  CHECK_THROWS_AS(pairs.finish(Exec(), second, values), std::invalid_argument);
  pairs.wait();
  CHECK_THROWS_AS(pairs.finish(Exec(), values, empty), std::invalid_argument);
  CHECK(pairs.finish(Exec(), values, second) == 3);
}

TEST_CASE("a distributor's bad settings are refused on every rank", "[particles]") {
  CHECK_THROWS_AS(Distributor(MPI_COMM_WORLD, {.protocol = "pigeon"}), InputError);
  CHECK_THROWS_AS(Distributor(MPI_COMM_WORLD, {"staged", {.fan_out = 1}}), InputError);
  if (world().size() == 1) return;
  CHECK_THROWS_AS(Distributor(MPI_COMM_WORLD, {.protocol = world().rank() == 0 ? "pex" : "nbx"}),
                  InputError);
}

TEST_CASE("a router's lists serve one migration, on ranks that are numbered alike", "[particles]") {
  const Communicator comm = world();
  const Domain domain = make_domain({8, 2, 2}, {0, 0, 0}, {1, 1, 1});
  const Decomposition blocks(domain.box(), comm.size());
  Kokkos::View<double* [3], DeviceSpace> x("x", 1);
  Router router(comm.get(), domain, blocks);
  Distributor distributor(comm.get());
  const IntegerList earlier = router.leavers(Exec(), 1, x);
  const IntegerList leavers = router.leavers(Exec(), 1, x);
  CHECK_THROWS_AS(router.destinations(Exec(), earlier, x), std::logic_error);
  const IntegerList destinations = router.destinations(Exec(), leavers, x);
  CHECK(distributor.migrate(Exec(), 1, leavers, destinations, x) ==
        (comm.rank() == 0 ? comm.size() : 0));
  CHECK_THROWS_AS(distributor.start(Exec(), 1, leavers, destinations, x), std::logic_error);
  if (comm.size() == 1) return;

  MPI_Comm rotated = MPI_COMM_NULL;
  MPI_Comm_split(comm.get(), 0, (comm.rank() + 1) % comm.size(), &rotated);
  Router other(rotated, domain, blocks);
  const IntegerList theirs = other.leavers(Exec(), 1, x);
  CHECK_THROWS_AS(distributor.start(Exec(), 1, theirs, other.destinations(Exec(), theirs, x), x),
                  std::invalid_argument);
  MPI_Comm_free(&rotated);
}

TEST_CASE("Views that differ between ranks, or cannot hold the arrivals, are refused",
          "[particles]") {
  const Communicator comm = world();
  if (comm.size() == 1) {
    SUCCEED("one rank has no other to differ from");
    return;
  }
  const auto first = list_of<int>({0});
  const Kokkos::View<double**, DeviceSpace> ragged("ragged", 1, comm.rank() + 1);
  CHECK_THROWS_AS(Distributor(comm.get()).start(Exec(), 1, first, first, ragged),
                  std::invalid_argument);

  auto values = list_of<double>({1});
  const Kokkos::View<double*, DeviceSpace, Kokkos::MemoryUnmanaged> fixed = values;
  Distributor distributor(comm.get());
  distributor.start(Exec(), 1, first, first, fixed);
  if (comm.rank() == 0) CHECK_THROWS_AS(distributor.finish(Exec(), fixed), std::invalid_argument);
  if (comm.rank() == 0) {
    Kokkos::View<double*, DeviceSpace> borrowed(values.data(), 1);
    CHECK_THROWS_AS(distributor.finish(Exec(), borrowed), std::invalid_argument);
    auto part = Kokkos::subview(values, std::pair(0, 1));
    CHECK_THROWS_AS(distributor.finish(Exec(), part), std::invalid_argument);
  }
  CHECK(distributor.finish(Exec(), values) == (comm.rank() == 0 ? comm.size() : 0));
}

TEST_CASE("a router applies each boundary, and finds the owners of given blocks", "[particles]") {
  const Communicator comm = world();
  const Decomposition blocks = Decomposition::from_boxes(comm.get(), uneven_block(comm));
  const Domain domain = make_domain(blocks.grid().upper, {-1, 0, 0}, {5, 3, 1},
                                    {Boundary::periodic, Boundary::reflect, Boundary::absorb});
  // Every rank starts with the same particles, anywhere.
  constexpr int count = 500;
  Kokkos::View<double* [3], Kokkos::LayoutRight, DeviceSpace> x("x", count);
  Kokkos::View<double**, Kokkos::LayoutLeft, DeviceSpace> v("v", count, 3);
  Kokkos::deep_copy(v, 1);
  const auto start = Kokkos::create_mirror(x);
  std::vector<std::pair<Real3, double>> expected;
  for (int i = 0; i < count; ++i) {
    const Real3 folded{-0.875 + 0.25 * (i % 24), 0.125 + 0.25 * (i % 11), -0.125 + 0.25 * (i % 7)};
    const bool mirrored = i % 5 == 0;
    start(i, 0) = folded[0] + 6 * (i % 13 - 6);
    start(i, 1) = mirrored ? 6 - folded[1] : folded[1];
    start(i, 2) = folded[2];
    if (!domain.contains(folded) || !blocks.block(comm.rank()).contains(domain.cell(folded)))
      continue;
    expected.insert(expected.end(), comm.size(), {folded, mirrored ? -1 : 1});
  }
  Kokkos::deep_copy(x, start);

  Router router(comm.get(), domain, blocks);
  CHECK_THROWS_WITH(router.leavers(Exec(), count, x),
                    "a reflecting wall needs the particles' velocities");
  const IntegerList leavers = router.leavers(Exec(), count, x, v);
  const std::int64_t held =
      Distributor(comm.get())
          .migrate(Exec(), count, leavers, router.destinations(Exec(), leavers, x), x, v);
  std::vector<std::pair<Real3, double>> found;
  found.reserve(held);
  const auto [end_x, end_v] = std::pair(host_copy(x), host_copy(v));
  for (int i = 0; i < held; ++i)
    found.emplace_back(Real3{end_x(i, 0), end_x(i, 1), end_x(i, 2)}, end_v(i, 1));
  std::ranges::sort(found);
  std::ranges::sort(expected);
  CHECK(found == expected);
}

TEST_CASE("a router refuses blocks that are not those of its domain or communicator", "[serial]") {
  const Domain domain = make_domain({4, 4, 4}, {0, 0, 0}, {1, 1, 1});
  CHECK_THROWS_AS(Router(MPI_COMM_SELF, domain, Decomposition(domain.box(), 2)),
                  std::invalid_argument);
  CHECK_THROWS_AS(Router(MPI_COMM_SELF, domain, Decomposition(Box{{}, {4, 4, 5}}, 1)),
                  std::invalid_argument);

  Router router(MPI_COMM_SELF, domain, Decomposition(domain.box(), 1));
  const Kokkos::View<double**, DeviceSpace> x("x", 1, 3);
  Kokkos::deep_copy(x, std::nan(""));
  const IntegerList leavers = router.leavers(Exec(), 1, x);
  CHECK_THROWS_AS(Distributor(MPI_COMM_SELF)
                      .start(Exec(), 1, leavers, router.destinations(Exec(), leavers, x), x),
                  InvalidDestination);
  CHECK_THROWS_AS(router.leavers(Exec(), 2, x), std::invalid_argument);
}

}  // namespace godwit::test
