#include "godwit/comm/errors.hpp"
#include "support.hpp"

namespace godwit::test {

TEST_CASE("a tally adds past 64 bits, and keeps the sign", "[serial]") {
  constexpr std::int64_t large = std::int64_t{1} << 62;
  Tally sum;
  for (int i = 0; i < 12; ++i) sum += Tally::of(large);
  CHECK(sum.sum() == 3 * 0x1p64);
  for (int i = 0; i < 12; ++i) sum += Tally::of(-large);
  sum += Tally::of(-5);
  CHECK(sum.sum() == -5);
  CHECK(sum.count() == -5);
}

TEST_CASE("one reduction takes sums and maxima, and its input may change meanwhile", "[comm]") {
  const Communicator comm = world();
  const std::int64_t ranks = comm.size();
  LaggedReduction by_mpi(comm, 2);
  LaggedReduction by_window(comm, 2, /*use_window=*/true);
  for (std::int64_t round = 1; round < 200; ++round) {
    LaggedReduction& reduction = round < 20 ? by_mpi : by_window;
    std::array local{Tally::of(-round * comm.rank(), 0.5 * comm.rank()),
                     Tally::of(std::int64_t{1} << 62)};
    reduction.start(local);
    local = {};
    const auto global = reduction.finish();
    CHECK(global[0].count() == -round * ranks * (ranks - 1) / 2);
    CHECK(global[0].max == 0.5 * (comm.size() - 1));
    CHECK(global[1].sum() == 0x1p62 * comm.size());
  }
}

TEST_CASE("ranks agree on the error of the lowest rank that has one", "[comm]") {
  const Communicator comm = world();
  const auto fail_in_upper_half = [&] {
    if (comm.rank() >= comm.size() / 2) throw std::runtime_error(std::to_string(comm.rank()));
  };
  CHECK_THROWS_WITH(comm.agree<InputError>(fail_in_upper_half), std::to_string(comm.size() / 2));
  CHECK_NOTHROW(comm.agree<InputError>([] {}));
}

}  // namespace godwit::test
