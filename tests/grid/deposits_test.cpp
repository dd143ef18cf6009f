#include "godwit/grid/deposits.hpp"

#include <random>
#include <thread>

#include "godwit/models/team_driver.hpp"
#include "godwit/particles/sorter.hpp"
#include "support.hpp"

namespace godwit::test {
namespace {

/// Adds a number that tells the corners and components apart to each corner of a particle's cell.
template <int N>
struct MarkCorners {
  template <class... Tile>
  KOKKOS_INLINE_FUNCTION void operator()(const Columns& particles, std::int64_t i,
                                         const Tile&... tile) const {
    const Real3 x = particles.position(i);
    const auto sums = depositor.at(i, {floor(x[0]), floor(x[1]), floor(x[2])}, tile...);
    for (int n = 0; n < 8 * N; ++n) {
      add_atomically<std::int64_t>(
          sums.ahead(0, n % 2).ahead(1, n / 2 % 2).ahead(2, n / 4 % 2)[n / 8], n + 1);
    }
  }

  Depositor<N> depositor;
};

/// A tenth of the particles are anywhere, and the others are sorted.
template <int N>
void check_tiles(const Int3& cells) {
  CAPTURE(N, cells);
  const Domain domain =
      make_domain(cells, {0, 0, 0}, per_axis([&](int d) { return 1.0 * cells[d]; }));
  const Int3 ghosts = per_axis([&](int d) { return cells[d] > 1 ? 1 : 0; });
  constexpr int count = 20'000;
  std::array species{Particles({"test", {}})};
  species[0].resize(count);
  const Columns columns = species[0].columns();
  std::vector<double> words(columns.words.size());
  std::mt19937 random(N);
  const auto scatter = [&](int every) {
    for (int k = 0; k < 3 * count; ++k) {
      if (k / 3 % every == 0)
        words[k % 3 * columns.stride + k / 3] = 0.5 + static_cast<int>(random() % cells[k % 3]);
    }
    to_device(columns.words, words);
  };
  scatter(1);
  Sorter(domain, domain.box()).sort(species);
  words = to_host(columns.words);
  scatter(10);

  const Deposits deposits("test", domain, domain.box(), ghosts, N, /*tiled=*/true);
  teams::for_each_particle("test", species[0], MarkCorners<N>{deposits.depositor<N>(count)});
  deposits.finish();
  std::vector<std::int64_t> expected(deposits.sums().values.size());
  for (int i = 0; i < count; ++i) {
    for (int n = 0; n < 8 * N; ++n) {
      const Int3 cell = per_axis([&](int d) {
        return static_cast<int>(words[d * columns.stride + i]) + ghosts[d] * (n >> d & 1);
      });
      expected[N * deposits.sums().stored.index(cell) + n / 8] += n + 1;
    }
  }
  CHECK(to_host(deposits.sums().values) == expected);
}

}  // namespace

TEST_CASE("deposits through teams' tiles equal plain sums, wherever the particles are",
          "[serial]") {
  for (const Int3& cells : {Int3{24, 17, 12}, Int3{50, 40, 1}, Int3{1, 30, 30}, Int3{3000, 1, 1}}) {
    check_tiles<1>(cells);
    check_tiles<3>(cells);
    check_tiles<12>(cells);  // A tile has no room for so many.
  }
}

#ifndef GODWIT_GPU
TEST_CASE("threads' windows give plain sums, in memory that does not grow with the threads",
          "[serial]") {
  const Int3 cells = GENERATE(Int3{100, 96, 90}, Int3{700, 900, 1}, Int3{400'000, 1, 1});
  const int threads = GENERATE(1, 2, 5, 16);
  CAPTURE(cells, threads);
  const Box block{{-3, 4, 0}, {cells[0] - 3, cells[1] + 4, cells[2]}};
  const Int3 ghosts = per_axis([&](int d) { return cells[d] > 1 ? 2 : 0; });
  const Field<std::int64_t> field("test", block, ghosts, 2);
  const Field<std::int64_t> expected("test", block, ghosts, 2);
  DepositWindows windows(field.view(), block, /*reach=*/2, threads);
  CHECK(windows.words() < 3 * std::ssize(field.view().values));

  // A thread sweeps a part of the block that its window is not on yet. A tenth are anywhere.
  const auto sweep = [&](int thread, const auto& sums_of) {
    std::mt19937 random(thread);
    const std::int64_t share = block.volume() / threads;
    for (std::int64_t k = 0; k < share; k += 7) {
      const Int3 cell =
          block.cell(k % 10 == 0 ? static_cast<std::int64_t>(random()) % block.volume()
                                 : (threads - 1 - thread) * share + k);
      const auto sums = sums_of(thread);
      const auto here = sums.at(sums.offset(per_axis([&](int d) { return 1.0 * cell[d]; })));
      here[0] += k;
      here.ahead(0, 2).ahead(1, 2).ahead(2, 2)[1] -= thread + 1;
    }
  };
  {
    std::vector<std::jthread> running;
    running.reserve(threads);
    for (int thread = 0; thread < threads; ++thread) {
      running.emplace_back(
          sweep, thread, [&](int t) { return ThreadSums<2>(field.view().grid<2>(), windows, t); });
      sweep(thread, [&](int) { return expected.view().grid<2>(); });
    }
  }
  windows.flush();
  CHECK(std::ranges::equal(field.view().values, expected.view().values));
}
#endif

}  // namespace godwit::test
