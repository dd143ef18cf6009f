#include <cmath>
#include <limits>
#include <numbers>

#include "godwit/models/random.hpp"
#include "support.hpp"

namespace godwit::test {
namespace {

Tally sum_indices_past_32_bits(std::int64_t begin, std::int64_t end) {
  const Buffer<std::int64_t> buffer("test", std::vector<std::int64_t>(end - begin));
  const auto seen = buffer.span();
  for_each_share(
      Exec(), "test", begin, end, KOKKOS_LAMBDA(std::int64_t first, std::int64_t last) {
        for (std::int64_t i = first; i < last; ++i) fetch_add(seen[i - begin], i);
      });
  return tally("test", end - begin, KOKKOS_LAMBDA(std::int64_t k) { return Tally::of(seen[k]); });
}

constexpr int operations = 14;

/// Each operation on which a digest rests.
KOKKOS_INLINE_FUNCTION std::array<double, operations> results_for(const Real3& operands) {
  const auto [a, b, c] = operands;
  const std::array<double, 4> normal = Random(1, 2).normal(bit_cast<std::uint64_t>(a));
  return {a * b + c,
          std::fma(a, b, c),
          a / b,
          1 / c,
          sqrt(fabs(a)),
          1 / sqrt(fabs(b)),
          floor(a),
          static_cast<double>(nearest_integer(a)),
          exact::sin_turns(a),
          exact::cos_turns(b),
          exact::log(fabs(b)),
          exact::relaxed(fabs(a)),
          normal[0] + normal[3],
          a * 0x1p-1060};
}

std::vector<std::array<double, operations>> results_on_device(const std::vector<Real3>& operands) {
  const Buffer<Real3> given("test", operands);
  const Buffer<std::array<double, operations>> found("test", given.size());
  const auto in = given.span();
  const auto out = found.span();
  for_each_independent(
      "test", given.size(), KOKKOS_LAMBDA(std::int64_t i) { out[i] = results_for(in[i]); });
  return to_host(out);
}

}  // namespace

TEST_CASE("the device's arithmetic has the host's bits, and fuses only where it is told to",
          "[serial]") {
  std::vector<Real3> operands;
  for (int i = 0; i < 20'000; ++i) {
    const auto u = Random(3, 0).uniform(i);
    const double a = std::ldexp(u[0] - 0.5, i % 61 - 30);
    const double b = std::ldexp(u[1] + 0.01, i % 47 - 23);
    operands.push_back({a, b, i % 2 == 0 ? -(a * b) : u[2] + 0.5});
  }
  const auto found = results_on_device(operands);
  std::array<int, operations> differences{};
  int fused = 0;
  int told_apart = 0;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const auto expected = results_for(operands[i]);
    for (int k = 0; k < operations; ++k) {
      differences[k] +=
          bit_cast<std::uint64_t>(found[i][k]) != bit_cast<std::uint64_t>(expected[k]) ? 1 : 0;
    }
    // With c = -(a b) rounded, the sum is 0 unless it is fused.
    fused += i % 2 == 0 && found[i][0] != 0 ? 1 : 0;
    told_apart += i % 2 == 0 && found[i][1] != 0 ? 1 : 0;
  }
  CHECK(differences == std::array<int, operations>{});
  CHECK(fused == 0);
  CHECK(told_apart > 9000);
}

TEST_CASE("the exact functions agree with the C library's", "[serial]") {
  double worst = 0;
  const auto compare = [&](long double mine, long double theirs, long double size) {
    worst = std::max(worst, static_cast<double>(std::fabs(mine - theirs) / size));
  };
  for (int i = 1; i < 5000; ++i) {
    const double turns = i * 0.00137 - 3;
    const long double angle = 2 * std::numbers::pi_v<long double> * turns;
    compare(exact::sin_turns(turns), std::sin(angle), 1);
    compare(exact::cos_turns(turns), std::cos(angle), 1);
    const double x = std::exp(i * 0.00911 - 40);
    compare(exact::log(x), std::log(x), std::fabs(std::log(x)));
    compare(exact::relaxed(x), -std::expm1(-x), -std::expm1(-x));
  }
  CHECK(worst < 4 * std::numeric_limits<double>::epsilon());
}

TEST_CASE("random numbers have their moments, and depend on seed, stream and id", "[serial]") {
  const Random random(7, 0);
  constexpr int draws = 50'000;
  std::array<double, 4> sums{};
  for (int id = 0; id < draws; ++id) {
    for (const double u : random.uniform(id)) sums[0] += u;
    const auto g = random.normal(id);
    sums[1] += g[0] + g[1] + g[2] + g[3];
    sums[2] += g[0] * g[0] + g[1] * g[1] + g[2] * g[2] + g[3] * g[3];
    sums[3] += g[0] * g[1] + g[1] * g[2];
  }
  CHECK(sums[0] / (4 * draws) == Approx(0.5).margin(0.003));
  CHECK(sums[1] / (4 * draws) == Approx(0).margin(0.01));
  CHECK(sums[2] / (4 * draws) == Approx(1).margin(0.015));
  CHECK(sums[3] / (2 * draws) == Approx(0).margin(0.015));
  CHECK(random.uniform(5) != Random(8, 0).uniform(5));
  CHECK(random.uniform(5) != Random(7, 1).uniform(5));
  CHECK(random.uniform(5) != random.uniform(5 + (std::uint64_t{1} << 32)));
}

TEST_CASE("fixed point rounds to a quantum, has room for its terms, and shows overflow",
          "[serial]") {
  const std::int64_t terms = 1'000'000'000;
  const FixedPoint scale(3.7, terms);
  for (const double value : {3.7, -3.7, 0.1, -1e-30}) {
    CHECK(std::fabs(scale.decode(scale.encode(value)) - value) <= scale.quantum() / 2);
    CHECK_FALSE(scale.overflowed(scale.term(value)));
  }
  CHECK(scale.encode(3.7) < std::numeric_limits<std::int64_t>::max() / terms);
  for (const double value : {8.0, -1e300, std::numeric_limits<double>::infinity(), std::nan("")}) {
    CHECK(scale.overflowed(scale.term(1) + scale.term(value) + scale.term(1)));
  }
}

TEST_CASE("shares cover a range once, with 64-bit indices", "[serial]") {
  const std::int64_t begin = (std::int64_t{1} << 32) - 100;
  for (const std::int64_t count : {1, 63, 64, 65, 1000}) {
    CHECK(sum_indices_past_32_bits(begin, begin + count).count() ==
          count * begin + count * (count - 1) / 2);
  }
}

TEST_CASE("a mirrored buffer has two sides, and keeps its contents as it grows", "[serial]") {
  MirroredBuffer<int> buffer("test", Transport::through_host, 2);
  CHECK(buffer.mirror().data() != buffer.device().data());
  buffer.mirror()[0] = 5;
  buffer.mirror()[1] = 6;
  buffer.grow(100'000, 8);
  buffer.to_device(0, 2);
  CHECK(to_host(buffer.device().first(2)) == std::vector{5, 6});
  CHECK(buffer.room().size() >= 100'000);
}

}  // namespace godwit::test
