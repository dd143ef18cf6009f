#include "godwit/comm/post_office.hpp"

#include <cmath>
#include <random>

#include "support.hpp"

namespace godwit::test {

TEST_CASE("a partition's blocks are even, and its owners agree with them", "[serial]") {
  for (const std::int64_t count :
       {std::int64_t{0}, std::int64_t{3}, std::int64_t{100}, std::int64_t{1} << 62}) {
    for (const int ranks : {1, 3, 7, 1000}) {
      const Partition partition{count, ranks};
      int faults = partition.begin(0) == 0 && partition.begin(ranks) == count ? 0 : 1;
      for (int rank = 0; rank < ranks; ++rank) {
        faults += partition.size(0) - partition.size(rank) > 1 ? 1 : 0;
        if (partition.size(rank) == 0) continue;
        faults += partition.owner(partition.begin(rank)) == rank ? 0 : 1;
        faults += partition.owner(partition.begin(rank + 1) - 1) == rank ? 0 : 1;
      }
      CHECK(faults == 0);
    }
  }
}

TEST_CASE("the post office returns rows in the order asked, wherever they were held", "[comm]") {
  const Communicator comm = world();
  constexpr int count = 500;
  for (const bool sparse : {false, true}) {
    const auto index_of = [&](std::uint64_t k) { return sparse ? ~(k * k << 40) : k; };
    PostOffice office(comm, 2, sparse ? std::nullopt : std::optional<std::int64_t>(count));
    // Only even ranks hold rows, in two lots, and nobody holds every seventh.
    const int holders = (comm.size() + 1) / 2;
    for (int lot = 0; lot < 2; ++lot) {
      std::vector<std::uint64_t> indices;
      std::vector<double> rows;
      for (int k = count - 1 - lot; k >= 0; k -= 2) {
        if (k % 7 == 0 || 2 * (k / 3 % holders) != comm.rank()) continue;
        indices.push_back(index_of(k));
        rows.insert(rows.end(), {k + 0.5, -1.0 * k});
      }
      office.post(indices, rows);
    }
    CHECK_FALSE(office.least_doubled());

    std::mt19937 random(comm.rank());
    std::vector<int> wanted(comm.rank() == 1 ? 0 : 900);
    std::vector<std::uint64_t> asked;
    asked.reserve(wanted.size());
    for (int& k : wanted) asked.push_back(index_of(k = static_cast<int>(random() % count)));
    const PostOffice::Reply reply = office.fetch(asked);
    std::size_t right = 0;
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      const int k = wanted[i];
      const bool there =
          reply.found[i] && reply.rows[2 * i] == k + 0.5 && reply.rows[2 * i + 1] == -k;
      const bool absent = !reply.found[i] && std::isnan(reply.rows[2 * i]);
      if (k % 7 == 0 ? absent : there) ++right;
    }
    CHECK(right == wanted.size());
    CHECK(office.fetch({}).rows.empty());

    std::vector<std::uint64_t> again;
    if (comm.rank() == comm.size() - 1) again = {index_of(5), index_of(9)};
    office.post(again, std::vector<double>(2 * again.size()));
    CHECK(office.least_doubled() == std::min(index_of(5), index_of(9)));
  }
}

}  // namespace godwit::test
