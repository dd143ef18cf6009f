// Ghost particles and neighbour lists, against loops over all particles and all their images.
#include <algorithm>
#include <random>

#include "godwit/core.hpp"
#include "support.hpp"

namespace godwit::test::ghosts {
namespace {

using Image = std::pair<std::int64_t, Real3>;  // a particle's id, and a position of it

/// The same on every rank. Every third coordinate is a whole number, and so on a cell's face.
std::vector<Real3> scatter(int count, const Real3& upper) {
  std::mt19937 bits(count);
  std::vector<Real3> points(count);
  for (Real3& x : points) {
    x = per_axis([&](int d) {
      const double along = upper[d] * static_cast<double>(bits() % 1024) / 1024;
      return bits() % 3 == 0 ? std::floor(along) : along;
    });
  }
  return points;
}

std::vector<Image> images_of(const std::vector<Real3>& points, const Domain& domain) {
  const Box periods = Box{{}, {1, 1, 1}}.grown(
      per_axis([&](int d) { return domain[d].boundary == Boundary::periodic ? 3 : 0; }));
  std::vector<Image> images;
  for (std::int64_t id = 0; id < std::ssize(points); ++id) {
    for (std::int64_t k = 0; k < periods.volume(); ++k) {
      images.emplace_back(id, per_axis([&](int d) {
                            return points[id][d] + periods.cell(k)[d] * domain[d].length;
                          }));
    }
  }
  return images;
}

bool within(const Real3& a, const Real3& b, double distance) {
  const Real3 apart = plus(a, -1, b);
  return dot(apart, apart) <= distance * distance;
}

template <class View>
auto host_copy(const View& view) {
  return Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), view);
}

template <class Layout>
void check_ghosts(const Domain& domain, int particles, const GhostSettings& settings) {
  const Communicator comm = world();
  const Exec exec;
  const Box block = uneven_block(comm);
  const std::vector<Real3> points = scatter(particles, {6, 6, 4});
  const std::vector<Image> images = images_of(points, domain);
  std::vector<Image> own;
  for (int id = 0; id < particles; ++id) {
    if (block.contains(domain.cell(points[id]))) own.emplace_back(id, points[id]);
  }
  const std::int64_t count = std::ssize(own);
  Kokkos::View<double**, Layout> x("x", images.size(), 3);
  const Kokkos::View<std::int64_t*> id("id", images.size());
  const Kokkos::View<std::int16_t***, Layout> tensor("tensor", images.size(), 2, 3);
  const auto upload = [&](double offset) {
    const auto host_x = host_copy(x);
    const auto host_id = host_copy(id);
    const auto host_tensor = host_copy(tensor);
    for (int i = 0; i < count; ++i) {
      host_id(i) = own[i].first;
      for (int d = 0; d < 3; ++d) host_x(i, d) = own[i].second[d] + offset;
      for (int k = 0; k < 6; ++k) host_tensor(i, k / 3, k % 3) = 6 * own[i].first + k;
    }
    Kokkos::deep_copy(x, host_x);
    Kokkos::deep_copy(id, host_id);
    Kokkos::deep_copy(tensor, host_tensor);
  };

  GhostParticles ghosts(comm.get(), domain, Decomposition::from_boxes(comm.get(), block), settings);
  upload(0);
  const std::int64_t total = count + ghosts.find(exec, count, x);
  ghosts.start_copy(exec, tensor);
  ghosts.finish(exec);
  upload(0.25);  // The pattern stays as it is while particles move.
  ghosts.start_fill(exec, x, id);
  ghosts.progress();
  ghosts.finish(exec);
  const auto host_x = host_copy(x);
  const auto host_id = host_copy(id);
  const auto host_tensor = host_copy(tensor);
  std::vector<Image> held;
  int wrong_values = 0;
  for (int i = 0; i < total; ++i) {
    held.emplace_back(host_id(i), per_axis([&](int d) { return host_x(i, d) - 0.25; }));
    for (int k = 0; k < 6; ++k) wrong_values += host_tensor(i, k / 3, k % 3) != 6 * host_id(i) + k;
  }
  CHECK(wrong_values == 0);

  if (!settings.half_shell) {
    std::vector<Image> expected;
    for (const Image& image : images) {
      const Real3 nearest = per_axis([&](int d) {
        return std::fmin(std::fmax(image.second[d], block.lower[d]), block.upper[d]);
      });
      if (!block.empty() && within(image.second, nearest, settings.distance)) {
        expected.push_back(image);
      }
    }
    std::vector<Image> sorted = held;
    std::ranges::sort(sorted);
    std::ranges::sort(expected);
    CHECK(sorted == expected);
  }

  // Each particle counts its neighbours. With a full shell both ends of a pair see a ghost.
  const Kokkos::View<int*> halves("halves of neighbours", total);
  const auto host_halves = host_copy(halves);
  for (int i = 0; i < count; ++i) {
    for (int j = i + 1; j < total; ++j) {
      if (!within(held[i].second, held[j].second, settings.distance)) continue;
      for (const int end : {i, j}) host_halves(end) += j < count || settings.half_shell ? 2 : 1;
    }
  }
  Kokkos::deep_copy(halves, host_halves);
  ghosts.start_sum(exec, halves);
  ghosts.finish(exec);
  const auto summed = host_copy(halves);
  int wrong_sums = 0;
  for (int i = 0; i < count; ++i) {
    const auto near = std::ranges::count_if(images, [&](const Image& image) {
      return within(image.second, own[i].second, settings.distance);
    });
    wrong_sums += summed(i) != 2 * (near - 1) ? 1 : 0;
  }
  CHECK(wrong_sums == 0);
}

}  // namespace

TEST_CASE("no ghost particle is doubled or missing, and sums return to their owners",
          "[particles]") {
  for (const Boundary y_boundary : {Boundary::periodic, Boundary::reflect}) {
    const Domain domain =
        make_domain({6, 6, 4}, {}, {6, 6, 4}, {Boundary::periodic, y_boundary, Boundary::periodic});
    for (const auto& [distance, particles] :
         {std::pair(0.0, 50), {1.0, 300}, {2.6, 100}, {9.0, 20}, {2.0, 2}, {2.0, 0}}) {
      CAPTURE(y_boundary, distance, particles);
      check_ghosts<Kokkos::LayoutLeft>(domain, particles, {distance});
      check_ghosts<Kokkos::LayoutRight>(domain, particles, {distance, true, GpuAware::off});
    }
  }
}

TEST_CASE("misuse of ghost particles throws", "[particles]") {
  const Exec exec;
  const Domain domain = make_domain({2, 2, 2}, {}, {2, 2, 2});
  const Decomposition blocks(domain.box(), 1);
  CHECK_THROWS_AS(GhostParticles(MPI_COMM_SELF, domain, blocks, {-1}), InputError);
  GhostParticles ghosts(MPI_COMM_SELF, domain, blocks, {0.5});
  const Kokkos::View<double* [3]> x("x", 7);
  CHECK_THROWS_WITH(ghosts.start_fill(exec, x), says("before they had been found"));
  CHECK_THROWS_WITH(ghosts.finish(exec), says("has been started"));
  CHECK(ghosts.find(exec, 1, x) == 7);  // a particle in a corner
  CHECK_THROWS_WITH(ghosts.start_copy(exec, x), says("no room"));
  CHECK_THROWS_WITH(ghosts.start_sum(exec, Kokkos::View<char*>("text", 8)), says("only numbers"));
  Kokkos::deep_copy(x, 2.0);
  CHECK_THROWS_WITH(ghosts.find(exec, 1, x), says("outside its rank's block"));
}

TEST_CASE("neighbour lists are those of a double loop, in a full box and a nearly empty one",
          "[serial]") {
  for (const double side : {9.0, 1e6}) {
    // In the large box, clumps lie far apart, where the bins are folded.
    std::vector<Real3> points = scatter(900, {9, 9, 9});
    for (int i = 0; side > 9 && i < 900; ++i) {
      points[i] = plus(points[i], i % 5 * 19'997.0, {1, 2, 3});
    }
    const Kokkos::View<double* [3]> x("x", 900);
    const auto host_x = host_copy(x);
    for (int k = 0; k < 2700; ++k) host_x(k / 3, k % 3) = points[k / 3][k % 3];
    Kokkos::deep_copy(x, host_x);
    const Domain domain = make_domain({1, 1, 1}, {}, {side, side, side});
    NeighborList list({domain, domain.box()}, 3);
    const Neighbors lists = list.build(Exec(), 800, 100, x);
    const std::vector<int> counts = to_host(std::span(lists.counts, 800));
    constexpr int together = Neighbors::interleaved;
    const std::vector<std::int64_t> starts = to_host(std::span(lists.starts, 800 / together));
    for (int i = 0; i < 800; i += 7) {
      std::vector<int> expected;
      for (int j = 0; j < 900; ++j) {
        if (j != i && within(points[i], points[j], 3)) expected.push_back(j);
      }
      const auto entries = to_host(std::span(lists.entries + starts[i / together],
                                             static_cast<std::size_t>(counts[i]) * together));
      std::vector<int> found(counts[i]);
      for (int k = 0; k < counts[i]; ++k) found[k] = entries[k * together + i % together];
      std::ranges::sort(found);
      CHECK(found == expected);
    }
  }
}

}  // namespace godwit::test::ghosts
