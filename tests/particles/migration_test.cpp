#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

#include "godwit/grid/tiles.hpp"
#include "godwit/models/drivers.hpp"
#include "godwit/particles/sorter.hpp"
#include "godwit/run/verify.hpp"
#include "support.hpp"

namespace godwit::test {
namespace {

using enum Boundary;

struct Fly {
  KOKKOS_INLINE_FUNCTION Real3 operator()(const Columns& p, std::int64_t i, const Real3& x) const {
    const Real3 v = p.vector(first_attribute_column, i);
    return {x[0] + v[0], x[1] + v[1], x[2] + v[2]};
  }
};

/// A state whose particles are a list that every rank knows.
struct Rig {
  Rig(const Domain& domain, const std::vector<Particle>& list,
      const ExchangeSettings& settings = {.gpu_aware = usual_gpu_aware()}, int extra_columns = 1,
      const std::optional<Real3>& longest_move = {})
      : state(world(), domain, Decomposition(domain.box(), world().size()), schema(extra_columns),
              settings, longest_move) {
    const Buffer<Particle> uploaded("list", list);
    const auto source = uploaded.span();
    state.add_in_batches(particles(), std::ssize(list), [&](std::int64_t first, std::int64_t from) {
      fill(particles(), first, source.subspan(from));
    });
  }

  static Schema schema(int extra_columns) {
    Schema result;
    result.species = {{"test", {{"velocity", 3, {}, true}, {"extra", extra_columns}}}};
    return result;
  }

  static void fill(const Particles& particles, std::int64_t first, std::span<const Particle> list) {
    const Columns p = particles.columns();
    for_each(
        "test", particles.size() - first, KOKKOS_LAMBDA(std::int64_t k) {
          p.set_vector(position_column, first + k, list[k].x);
          p.set_id(first + k, list[k].id);
          p.set_vector(first_attribute_column, first + k, list[k].v);
          for (int c = first_attribute_column + 3; c < p.count; ++c)
            p(c, first + k) = list[k].extra;
        });
  }

  Particles& particles() { return state.species[0]; }

  void step() {
    state.push_and_send(particles(), Fly{});
    state.finish_migration();
  }

  bool all_at_home() {
    const auto mine = on_host(particles());
    return std::all_of(mine.begin(), mine.end(), [&](const Particle& p) {
      return state.domain.contains(p.x) && state.block.contains(state.domain.cell(p.x));
    });
  }

  /// Whether the ranks hold just these particles, each on its owner.
  bool holds(const std::vector<Particle>& expected) {
    return gather(state.comm, particles()) == expected && all_at_home();
  }

  State state;
};

/// Positions and velocities are multiples of 1/8 and 1/4, so that every operation on them is exact
/// and no particle lands on a wall.
std::vector<Particle> random_particles(const Domain& domain, int count, int top_speed) {
  std::mt19937 random(count);
  std::vector<Particle> list(count);
  std::uint64_t id = (std::uint64_t{1} << 32) - count / 2;
  for (Particle& p : list) {
    p.id = id++;
    p.extra = 0.5 * static_cast<double>(p.id);
    for (int d = 0; d < 3; ++d) {
      const auto quarters = static_cast<unsigned>(4 * domain[d].length);
      p.x[d] = domain[d].lower + 0.125 + 0.25 * static_cast<double>(random() % quarters);
      p.v[d] = 0.25 * static_cast<double>(random() % (8 * top_speed + 1)) - top_speed;
    }
  }
  return list;
}

// What Kokkos Tools' callbacks, which cannot capture, keep.
std::uint64_t largest_mailbox = 0;
int stores = 0;

/// A step on one list, one crossing at a time.
void step_serially(const Domain& domain, std::vector<Particle>& list) {
  for (Particle& p : list) {
    for (int d = 0; d < 3; ++d) {
      const Axis& axis = domain[d];
      p.x[d] += p.v[d];
      while (!axis.contains(p.x[d])) {
        const bool below = p.x[d] < axis.lower;
        if (axis.boundary == absorb || axis.boundary == (below ? absorb_reflect : reflect_absorb))
          break;
        if (axis.boundary == periodic) {
          p.x[d] += below ? axis.length : -axis.length;
        } else {
          p.x[d] = 2 * (below ? axis.lower : axis.upper) - p.x[d];
          p.v[d] = -p.v[d];
        }
      }
    }
  }
  std::erase_if(list, [&](const Particle& p) { return !domain.contains(p.x); });
}

}  // namespace

TEST_CASE("migration matches a serial run, for steps longer than a block or the box",
          "[particles]") {
  for (const auto& boundary :
       {std::array{periodic, periodic, periodic}, std::array{reflect, periodic, reflect},
        std::array{periodic, reflect, absorb},
        std::array{reflect_absorb, periodic, absorb_reflect}}) {
    const Domain domain = make_domain({7, 5, 9}, {-3, 0, 2}, {5, 4, 66}, boundary);
    for (const int count : {0, 2, 3000}) {
      for (const int speed : {1, 20, 300}) {
        CAPTURE(boundary, count, speed);
        std::vector<Particle> list = random_particles(domain, count, speed);
        Rig rig(domain, list, {.gpu_aware = speed == 20 ? GpuAware::off : usual_gpu_aware()},
                speed == 1 ? 6 : 1);
        for (int step = 0; step < 6; ++step) {
          CHECK(rig.holds(list));
          rig.step();
          step_serially(domain, list);
        }
        CHECK(all_reduce(rig.state.comm, rig.state.absorbed.count).count() ==
              count - std::ssize(list));
      }
    }
  }
}

TEST_CASE("leavers that travel in many parts, during the push, all arrive", "[particles][tcp]") {
  const Domain domain = make_domain({7, 5, 9}, {-3, 0, 2}, {5, 4, 66}, {periodic, reflect, absorb});
  for (const char* protocol : {"nbx", "adjacent", "node", "pex"}) {
    for (const GpuAware gpu_aware : {usual_gpu_aware(), GpuAware::off}) {
      CAPTURE(protocol, gpu_aware);
      std::vector<Particle> list = random_particles(domain, 80'000, 12);
      Rig rig(domain, list, {protocol, {}, gpu_aware, /*part_bytes=*/16'384}, 1, Real3{12, 12, 12});
      for (int step = 0; step < 3; ++step) {
        rig.step();
        step_serially(domain, list);
      }
      CHECK(rig.holds(list));
      CHECK(all_reduce(rig.state.comm, rig.state.absorbed.count).count() ==
            80'000 - std::ssize(list));
    }
  }
}

TEST_CASE("a particle beyond its model's bound is an error", "[particles]") {
  const Domain domain = make_domain({64, 1, 1}, {0, 0, 0}, {64, 1, 1});
  const Communicator comm = world();
  if (comm.size() < 4) {
    SUCCEED("every block is next to every other");
    return;
  }
  std::vector<Particle> list;  // one in each block, so that no rank is left waiting
  list.reserve(comm.size());
  for (int rank = 0; rank < comm.size(); ++rank) {
    list.push_back({{(rank + 0.5) * 64 / comm.size(), 0.5, 0.5}, list.size(), {32, 0, 0}, 0});
  }
  Rig rig(domain, list, {"adjacent"}, 1, Real3{1, 0, 0});
  CHECK_THROWS_WITH(rig.step(), says("has moved further in a step than its model allows"));
}

TEST_CASE("message buffers hold a few parts when all particles leave at once", "[particles][tcp]") {
  const Domain domain = make_domain({1, 1, 64}, {0, 0, 0}, {1, 1, 64});
  const int ranks = world().size();
  std::vector<Particle> list = random_particles(domain, 150'000 * std::min(ranks, 3), 1);
  for (Particle& p : list) p.v = {0, 0, 32};
  constexpr std::int64_t part_bytes = 16'384;
  Rig rig(domain, list, {.gpu_aware = usual_gpu_aware(), .part_bytes = part_bytes});
  largest_mailbox = 0;
  Kokkos::Tools::Experimental::set_allocate_data_callback(
      [](Kokkos_Profiling_SpaceHandle, const char* name, const void*, std::uint64_t bytes) {
        if (contains(name, "box")) largest_mailbox = std::max(largest_mailbox, bytes);
      });
  rig.step();
  Kokkos::Tools::Experimental::set_callbacks({});
  step_serially(domain, list);
  CHECK(rig.holds(list));
  CHECK(rig.state.sent.particles * 64 >= (ranks > 1 ? 200 * part_bytes : 0));
  CHECK(largest_mailbox < 60 * part_bytes);
}

TEST_CASE("a store grows on a device that has no room for two", "[serial]") {
  const Domain domain = make_domain({4, 4, 4}, {0, 0, 0}, {4, 4, 4});
  const std::vector<Particle> list = random_particles(domain, 5000, 1);
  Rig rig(domain, list);
  stores = 1;
  namespace tools = Kokkos::Tools::Experimental;
  tools::set_allocate_data_callback(
      [](Kokkos_Profiling_SpaceHandle, const char* name, const void*, std::uint64_t) {
        if (name != std::string("particles")) return;
        if (stores == 1) throw std::bad_alloc();
        ++stores;
      });
  tools::set_deallocate_data_callback(
      [](Kokkos_Profiling_SpaceHandle, const char* name, const void*, std::uint64_t) {
        if (name == std::string("particles")) --stores;
      });
  CHECK_NOTHROW(rig.particles().reserve(100'000));
  tools::set_callbacks({});
  CHECK(rig.particles().columns().stride >= 100'000);
  CHECK(rig.holds(list));
}

TEST_CASE("a particle on a face, edge or corner has one owner, and stays there", "[particles]") {
  for (const Domain& domain : {make_domain({2, 2, 2}, {0, 0, 0}, {1, 1, 1}),
                               make_domain({6, 6, 6}, {0.1, -0.7, 1e3}, {0.7, 0.7, 1e3 + 0.3})}) {
    std::array<std::vector<double>, 3> places;
    for (int d = 0; d < 3; ++d) {
      const Axis& axis = domain[d];
      for (const double x : {axis.lower, axis.lower + axis.length / 2, axis.upper}) {
        places[d].insert(places[d].end(), {x, std::nextafter(x, -1e9), std::nextafter(x, 1e9)});
      }
      places[d].insert(places[d].end(), {-1e-17, -0.0});
    }
    std::vector<Particle> list;
    for (const double x : places[0]) {
      for (const double y : places[1]) {
        for (const double z : places[2]) list.push_back({{x, y, z}, list.size(), {}, 0});
      }
    }
    Rig rig(domain, list);
    const std::vector<Particle> placed = gather(rig.state.comm, rig.particles());
    CHECK(placed.size() == list.size());
    CHECK(rig.all_at_home());
    const std::int64_t sent = rig.state.sent.particles;
    rig.step();
    CHECK(rig.state.sent.particles == sent);
    CHECK(rig.holds(placed));
  }
}

TEST_CASE("all particles go to one rank in one step, and spread again", "[particles]") {
  const Domain domain = make_domain({8, 8, 8}, {0, 0, 0}, {8, 8, 8});
  std::vector<Particle> list = random_particles(domain, 50'000, 1);
  for (Particle& p : list) p.v = {0.125 - p.x[0], 0.125 - p.x[1], 0.125 - p.x[2]};
  Rig rig(domain, list);
  rig.step();
  CHECK(rig.particles().size() == (rig.state.comm.rank() == 0 ? 50'000 : 0));
  step_serially(domain, list);
  CHECK(rig.holds(list));
  rig.step();
  step_serially(domain, list);
  CHECK(rig.holds(list));
}

TEST_CASE("an id keeps all its bits, even those of a signalling NaN", "[particles]") {
  const Domain domain = make_domain({8, 8, 8}, {0, 0, 0}, {8, 8, 8});
  std::vector<Particle> list = random_particles(domain, 4, 4);
  list[0].id = 1;
  list[1].id = 0x7ff0000000000001;
  list[2].id = 0x8000000000000000;
  list[3].id = std::numeric_limits<std::uint64_t>::max();
  Rig rig(domain, list);
  for (int step = 0; step < 5; ++step) {
    rig.step();
    step_serially(domain, list);
  }
  CHECK(rig.holds(list));
}

TEST_CASE("a position that is not finite, or is absurd, is an error that names the particle",
          "[serial]") {
  for (const Boundary boundary : {periodic, reflect, absorb}) {
    const Domain domain =
        make_domain({4, 4, 4}, {0, 0, 0}, {4, 4, 4}, {periodic, boundary, absorb});
    for (const double speed : {std::nan(""), std::numeric_limits<double>::infinity(), -1e300}) {
      std::vector<Particle> list = random_particles(domain, 200, 1);
      list[77].v[1] = speed;
      Rig rig(domain, list);
      std::string message;
      try {
        rig.step();
      } catch (const std::runtime_error& error) {
        message = error.what();
      }
      CHECK(contains(message, "particle " + std::to_string(list[77].id) + " "));
    }
  }
}

TEST_CASE("species that were all pushed may then migrate one by one", "[particles]") {
  const Domain domain = make_domain({8, 8, 8}, {0, 0, 0}, {8, 8, 8});
  Schema schema = Rig::schema(1);
  schema.species.push_back(Rig::schema(3).species[0]);
  State state(world(), domain, Decomposition(domain.box(), world().size()), schema, {});
  std::vector<Particle> list = random_particles(domain, 500, 3);
  const Buffer<Particle> uploaded("list", list);
  for (Particles& particles : state.species) {
    state.add_in_batches(particles, std::ssize(list), [&](std::int64_t first, std::int64_t from) {
      Rig::fill(particles, first, uploaded.span().subspan(from));
    });
  }
  const std::array leavers{state.push(state.species[0], Fly{}),
                           state.push(state.species[1], Fly{})};
  step_serially(domain, list);
  for (const int s : {0, 1}) {
    state.migrate(state.species[s], leavers[s]);
    CHECK(gather(state.comm, state.species[s]) == list);
  }
  CHECK(check_particles(state).back().passed());
}

TEST_CASE("a migration refuses leavers that are out of date", "[serial]") {
  const Domain domain = make_domain({4, 4, 4}, {0, 0, 0}, {4, 4, 4}, {absorb, absorb, absorb});
  Rig rig(domain, random_particles(domain, 200, 1));
  const Leavers before_sort = rig.state.push(rig.particles(), Fly{});
  Sorter(domain, rig.state.block).sort(rig.state.species);
  CHECK_THROWS_AS(rig.state.migrate(rig.particles(), before_sort), std::logic_error);
  const Leavers before_push = rig.state.push(rig.particles(), StayPut{});
  const Leavers last = rig.state.push(rig.particles(), Fly{});
  CHECK_THROWS_AS(rig.state.migrate(rig.particles(), before_push), std::logic_error);
  rig.state.migrate(rig.particles(), last);
  CHECK(rig.all_at_home());
  CHECK(rig.state.absorbed.count.count() == 200 - rig.particles().size());
  CHECK_THROWS_AS(rig.state.migrate(rig.particles(), last), std::logic_error);
}

TEST_CASE("sorting keeps each cell, and each tile across x and y, in one stretch", "[particles]") {
  const Domain domain = make_domain({260, 70, 3}, {0, 0, 0}, {260, 70, 3});
  const std::vector<Particle> list = random_particles(domain, 100'000, 1);
  Rig rig(domain, list);
  const Box block = rig.state.block;
  Sorter(domain, block).sort(rig.state.species);
  const Int3 sides = tile_sides(block);
  CHECK((sides[0] <= 64 && sides[1] <= 16));
  const auto order = [&](const Particle& p) {
    const Int3 cell = domain.cell(p.x);
    const auto tile = [&](int d) { return (cell[d] - block.lower[d]) / sides[d]; };
    return std::array{tile(2), tile(1), tile(0), cell[2], cell[1], cell[0]};
  };
  const auto mine = on_host(rig.particles());
  CHECK(std::ranges::is_sorted(mine, {}, order));
  CHECK((order(mine.back())[1] > 0 && order(mine.back())[2] > 0));
  CHECK(rig.holds(list));
}

TEST_CASE("sorting orders particles by cell, and changes none", "[particles]") {
  const Domain domain = make_domain({7, 5, 9}, {-3, 0, 2}, {5, 4, 66});
  for (const int count : {0, 1, 5000}) {
    const std::vector<Particle> list = random_particles(domain, count, 1);
    Rig rig(domain, list);
    Sorter(domain, rig.state.block).sort(rig.state.species);
    const auto mine = on_host(rig.particles());
    CHECK(std::is_sorted(mine.begin(), mine.end(), [&](const Particle& a, const Particle& b) {
      return domain.box().index(domain.cell(a.x)) < domain.box().index(domain.cell(b.x));
    }));
    CHECK(rig.holds(list));
  }
}

}  // namespace godwit::test
