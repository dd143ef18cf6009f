#include "godwit/comm/post_office.hpp"

#include <cmath>
#include <limits>
#include <random>
#include <set>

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

TEST_CASE("hops reach every rank through few partners, on any number of ranks", "[serial]") {
  for (const int ranks : {1, 2, 8, 9, 64, 65, 256, 4097, 100'000}) {
    for (const int origin : {0, ranks / 3, ranks - 1}) {
      std::set<int> strides;  // by which any rank on the way sends
      int lost = 0;
      for (int destination = 0; destination < ranks; ++destination) {
        int rank = origin;
        for (int hop = 0; hop < hop_count(ranks) && rank != destination; ++hop) {
          const int next = next_hop(rank, destination, ranks);
          strides.insert((next - rank + ranks) % ranks);
          rank = next;
        }
        lost += rank == destination ? 0 : 1;
      }
      CHECK(lost == 0);
      CHECK(std::ssize(strides) <= 7 * std::ceil(std::log2(ranks) / 3));
    }
  }
  constexpr int most = std::numeric_limits<int>::max();
  CHECK(next_hop(most - 1, (1 << 30) - 1, most) == (1 << 30) - 1);
}

TEST_CASE("a relay takes values to their destinations, and answers back", "[comm][many]") {
  const Communicator comm = world();
  struct Letter {
    int from;
    int to;
    int number;
  };
  Relay relay(comm, /*piece_bytes=*/100);
  for (const bool to_one : {false, true}) {
    std::mt19937 random(comm.rank());
    std::vector<Letter> letters;
    std::vector<int> destinations;
    for (int k = 0; k < 150 * ((comm.rank() + 1) % 3); ++k) {
      destinations.push_back(to_one ? comm.size() / 2 : static_cast<int>(random() % comm.size()));
      letters.push_back({comm.rank(), destinations.back(), k});
    }
    const Route route = relay.plan(destinations);
    LargeVector<Letter> arrived;
    relay.forward(route, letters.data(), arrived);

    std::multiset<std::pair<int, int>> expected;
    for (const Letter& letter : all_gather(comm, letters)) {
      if (letter.to == comm.rank()) expected.insert({letter.from, letter.number});
    }
    std::multiset<std::pair<int, int>> found;
    std::vector<double> answers;
    for (const Letter& letter : arrived) {
      found.insert({letter.from, letter.number});
      answers.push_back(1e6 * comm.rank() + 1e3 * letter.from + letter.number);
    }
    CHECK((found == expected));

    LargeVector<double> returned;
    relay.backward(route, answers.data(), returned);
    CHECK(std::ranges::equal(letters, returned, {}, [](const Letter& letter) {
      return 1e6 * letter.to + 1e3 * letter.from + letter.number;
    }));
  }
}

TEST_CASE("the post office finds ids wherever they were held, and keeps homes even", "[comm]") {
  const Communicator comm = world();
  constexpr int count = 3500;
  for (const bool sparse : {false, true}) {
    const auto id_of = [&](std::uint64_t k) { return sparse ? ~(k * k << 36) : k + 77; };
    PostOffice office(comm, /*expected=*/0);
    // Only even ranks hold ids, in two lots, and nobody holds every seventh.
    const int holders = (comm.size() + 1) / 2;
    for (int lot = 0; lot < 2; ++lot) {
      std::vector<std::uint64_t> ids;
      for (int k = count - 1 - lot; k >= 0; k -= 2) {
        if (k % 7 != 0 && 2 * (k / 3 % holders) == comm.rank()) ids.push_back(id_of(k));
      }
      office.post(ids);
    }
    CHECK_FALSE(office.close());
    CHECK(std::ssize(office.posted()) < 1.25 * 3000 / comm.size());

    std::mt19937 random(comm.rank());
    std::vector<std::uint64_t> asked(comm.rank() == 1 ? 0 : 900);
    std::vector<std::uint64_t> expected;  // 0 for one that was not posted
    for (std::uint64_t& id : asked) {
      const auto k = random() % (count + 200);
      id = id_of(k);
      expected.push_back(k % 7 != 0 && k < count ? id : 0);
    }
    const Route route = office.ask(asked);
    std::vector<std::uint64_t> answers;
    for (const IdIndex::Number number : office.numbers()) {
      answers.push_back(number == IdIndex::unknown ? 0 : office.posted()[number]);
    }
    std::vector<std::uint64_t> returned(asked.size());
    office.relay().backward(route, answers.data(), returned.data());
    CHECK(returned == expected);

    std::vector<std::uint64_t> again;
    if (comm.rank() == comm.size() - 1) again = {id_of(5), id_of(9)};
    office.post(again);
    CHECK(office.close() == std::min(id_of(5), id_of(9)));
  }
}

}  // namespace godwit::test
