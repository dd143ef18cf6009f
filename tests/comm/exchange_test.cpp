#include <malloc.h>

#include <cmath>
#include <map>
#include <numeric>
#include <random>

#include "godwit/comm/nbx.hpp"
#include "godwit/comm/persistent_exchange.hpp"
#include "spy.hpp"
#include "support.hpp"

namespace godwit::test {
namespace {

using Mail = std::map<int, std::vector<int>>;  // by rank

Mail deliver(SparseExchange& exchange, const Mail& mail) {
  std::vector<int> outbox;
  std::vector<Message> sends;
  for (const auto& [rank, values] : mail) {
    sends.push_back({rank, std::ssize(outbox) * 4, std::ssize(values) * 4});
    outbox.insert(outbox.end(), values.begin(), values.end());
  }
  HostInbox<int> inbox;
  Mail received;
  for (const Message& message : exchange.exchange(std::as_bytes(std::span(outbox)), sends, inbox)) {
    const auto values = inbox.contents(message);
    received[message.rank].insert(received[message.rank].end(), values.begin(), values.end());
  }
  return received;
}

Mail all_to_all(const Communicator& comm, const Mail& mail) {
  std::vector<int> out;
  std::vector<int> out_counts(comm.size());
  std::vector<int> out_offsets(comm.size());
  for (const auto& [rank, values] : mail) {
    out_offsets[rank] = static_cast<int>(out.size());
    out_counts[rank] = static_cast<int>(values.size());
    out.insert(out.end(), values.begin(), values.end());
  }
  std::vector<int> counts(comm.size());
  MPI_Alltoall(out_counts.data(), 1, MPI_INT, counts.data(), 1, MPI_INT, comm.get());
  std::vector<int> offsets(comm.size() + 1);
  std::partial_sum(counts.begin(), counts.end(), offsets.begin() + 1);
  std::vector<int> in(offsets.back());
  MPI_Alltoallv(out.data(), out_counts.data(), out_offsets.data(), MPI_INT, in.data(),
                counts.data(), offsets.data(), MPI_INT, comm.get());
  Mail received;
  for (int rank = 0; rank < comm.size(); ++rank) {
    if (counts[rank] > 0)
      received[rank].assign(in.begin() + offsets[rank], in.begin() + offsets[rank + 1]);
  }
  return received;
}

/// From no messages at all to one for every rank, itself included.
Mail random_mail(const Communicator& comm, int round, int longest) {
  std::mt19937 random(1000 * round + comm.rank());
  Mail mail;
  const auto manner = random() % 6;  // Some ranks are silent, and some write only to themselves.
  for (int rank = 0; rank < comm.size(); ++rank) {
    if (static_cast<int>(random() % 4) >= round % 5 || manner == 0 ||
        (manner == 1 && rank != comm.rank()))
      continue;
    mail[rank].resize(1 + random() % longest);
    for (int& value : mail[rank]) value = static_cast<int>(random());
  }
  return mail;
}

/// One rank is late in seeing each barrier complete, so the others' next round reaches it early.
int rounds_mixed_up(const Communicator& comm, int rounds) {
  Nbx exchange(comm);
  const int next = (comm.rank() + 1) % comm.size();
  const int previous = (comm.rank() + comm.size() - 1) % comm.size();
  int halo_out = 0;
  int halo_in = 0;
  PersistentExchange halo(
      comm, std::as_bytes(std::span(&halo_out, 1)), std::array{Message{next, 0, 4}},
      std::as_writable_bytes(std::span(&halo_in, 1)), std::array{Message{previous, 0, 4}});
  spy.test_lag = comm.rank() == 0 ? 10 : 0;
  int wrong = 0;
  for (int round = 0; round < rounds; ++round) {
    const bool with_halo = round % 3 == 0;
    halo_out = -round;
    if (with_halo) halo.start();
    wrong += deliver(exchange, {{next, {round}}}) == Mail{{previous, {round}}} ? 0 : 1;
    if (with_halo) halo.finish();
    wrong += with_halo && halo_in != -round ? 1 : 0;
  }
  spy.test_lag = 0;
  return wrong;
}

}  // namespace

TEST_CASE("every protocol delivers random patterns as an all-to-all does", "[comm][many]") {
  const Communicator comm = world();
  const int rounds = comm.size() < 10 ? 40 : 5;
  for (const std::string& protocol : protocol_names()) {
    for (const int fan_out : {2, 3, 8}) {
      if (protocol != "staged" && fan_out != 2) continue;
      const auto exchange = make_exchange(protocol, comm, {.fan_out = fan_out});
      for (int round = 0; round < rounds; ++round) {
        CAPTURE(protocol, fan_out, round);
        const Mail mail = random_mail(comm, round, round % 2 == 0 ? 8 : 40'000 / comm.size());
        const bool same = deliver(*exchange, mail) == all_to_all(comm, mail);
        CHECK(same);
      }
    }
  }
}

TEST_CASE("every protocol delivers round upon round, however MPI delays and reorders", "[comm]") {
  const Communicator comm = world();
  constexpr int rounds = 25;
  for (const std::string& protocol : protocol_names()) {
    const auto exchange = make_exchange(protocol, comm, {.fan_out = 2, .piece_bytes = 64});
    // Nothing between the rounds brings the ranks back into step.
    std::vector<Mail> received(rounds);
    spy.chaos = true;
    for (int round = 0; round < rounds; ++round) {
      received[round] = deliver(*exchange, random_mail(comm, round, 30));
    }
    spy.chaos = false;
    for (int round = 0; round < rounds; ++round) {
      CAPTURE(protocol, round);
      CHECK(received[round] == all_to_all(comm, random_mail(comm, round, 30)));
    }
  }
}

TEST_CASE("a million NBX rounds leave no memory, request or communicator behind", "[soak]") {
  const Communicator comm = world();
  Nbx exchange(comm);
  const int next = (comm.rank() + 1) % comm.size();
  const int previous = (comm.rank() + comm.size() - 1) % comm.size();
  const auto wrong_in = [&](int rounds) {
    int wrong = 0;
    for (int round = 0; round < rounds; ++round) {
      const std::vector<int> values(1 + round % 100, round);
      wrong += deliver(exchange, {{next, values}}) == Mail{{previous, values}} ? 0 : 1;
    }
    return wrong;
  };
  const auto heap = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
  CHECK(wrong_in(10'000) == 0);
  const auto before = std::tuple(heap(), spy.open_requests, spy.duplicates);
  CHECK(wrong_in(1'000'000) == 0);
  CHECK(heap() < std::get<0>(before) + 500'000);  // MPI's own included
  CHECK(spy.open_requests == std::get<1>(before));
  CHECK(spy.duplicates == std::get<2>(before));
  CHECK(spy.largest_tag < 32768);  // All that the standard promises, however many rounds.
}

TEST_CASE("every protocol joins a message that is longer than MPI can count", "[comm]") {
  const Communicator comm = world();
  for (const std::string& protocol : protocol_names()) {
    const auto exchange = make_exchange(protocol, comm, {.piece_bytes = 16});
    for (int round = 0; round < 20; ++round) {
      CAPTURE(protocol, round);
      const Mail mail = random_mail(comm, round, 13);  // Some are a whole number of pieces.
      CHECK(deliver(*exchange, mail) == all_to_all(comm, mail));
    }
  }
}

TEST_CASE("the staged protocol sends about k log P messages for a dense pattern", "[many]") {
  const Communicator comm = world();
  Mail mail;
  for (int rank = 0; rank < comm.size(); ++rank) mail[rank].assign(10, rank);
  const auto exchange = make_exchange("staged", comm, {.fan_out = 4});
  CHECK(deliver(*exchange, mail).size() == mail.size());
  CHECK(exchange->traffic().messages <= 4 * std::ceil(std::log2(comm.size()) / 2));
}

TEST_CASE("the staged protocol spreads one rank's load over the next stage", "[comm]") {
  const Communicator comm = world();
  const auto exchange = make_exchange("staged", comm, {.fan_out = 2});
  std::vector<int> values(80'000);
  std::iota(values.begin(), values.end(), 0);
  const Mail mail = comm.rank() == comm.size() - 1 ? Mail{{0, values}} : Mail{};
  CHECK(deliver(*exchange, mail) == all_to_all(comm, mail));
  // Rank 1 is in the first segment, and passes on at least its share of the message. On up to four
  // ranks no load can be more than four times the mean, and nothing is spread.
  if (comm.rank() == 1 && comm.size() > 4) {
    CHECK(exchange->traffic().bytes >= 320'000 / largest_power_below(comm.size(), 2));
  }
}

TEST_CASE("the staged protocol puts together what it has spread, round upon round",
          "[comm][many]") {
  const Communicator comm = world();
  const int rounds = comm.size() < 10 ? 12 : 4;
  // In most rounds, one long message makes all ranks cut theirs into even shares.
  const auto mail_in = [&](int round) {
    Mail mail = random_mail(comm, round, 30);
    if (round % 3 != 2 && comm.rank() == round % comm.size()) {
      std::vector<int>& values = mail[5 * round % comm.size()];
      values.resize(20'000 + round);
      std::iota(values.begin(), values.end(), round);
    }
    return mail;
  };
  for (const int fan_out : {2, 3, 5}) {
    const auto exchange = make_exchange("staged", comm, {.fan_out = fan_out, .piece_bytes = 4096});
    std::vector<Mail> received(rounds);
    spy.chaos = comm.size() < 10;
    for (int round = 0; round < rounds; ++round) {
      received[round] = deliver(*exchange, mail_in(round));
    }
    spy.chaos = false;
    for (int round = 0; round < rounds; ++round) {
      CAPTURE(fan_out, round);
      const bool same = received[round] == all_to_all(comm, mail_in(round));
      CHECK(same);
    }
  }
}

TEST_CASE("a staged round has one reduction at most, and no barrier", "[comm]") {
  const Communicator comm = world();
  const auto exchange = make_exchange("staged", comm, {.fan_out = 2});
  for (const int length : {1, 100'000}) {
    const auto barriers = spy.nonblocking_barriers;
    const auto blocking = spy.blocking_collectives;
    deliver(*exchange, {{0, std::vector<int>(length)}});
    CHECK(spy.nonblocking_barriers == barriers);
    CHECK(spy.blocking_collectives - blocking == (comm.size() > 2 ? 1 : 0));
  }
}

TEST_CASE("the neighbor protocol keeps its graph until it no longer serves", "[comm][many]") {
  const Communicator comm = world();
  const auto exchange = make_exchange("neighbor", comm);
  const auto graphs_for = [&](const Mail& mail, int rounds) {
    const auto before = spy.graphs;
    for (int round = 0; round < rounds; ++round) deliver(*exchange, mail);
    return spy.graphs - before;
  };
  const Mail ring{{(comm.rank() + 1) % comm.size(), {1}}};
  CHECK(graphs_for(ring, 5) == 1);
  CHECK(graphs_for({}, 2) + graphs_for(ring, 2) == 0);
  Mail dense;
  for (int rank = 0; rank < comm.size(); ++rank) dense[rank] = {2};
  CHECK(graphs_for(dense, 2) == (comm.size() > 1 ? 1 : 0));
  CHECK(graphs_for(ring, 40) == (comm.size() > 32 ? 1 : 0));
}

TEST_CASE("splits give each rank its part and its place", "[comm]") {
  const Communicator comm = world();
  const int rank = comm.rank();
  const int size = comm.size();
  const auto shape = [](const Communicator& part) { return std::pair(part.rank(), part.size()); };
  for (int at = 0; at <= size; ++at) {
    CHECK(shape(comm.split_at(at)) ==
          (rank < at ? std::pair(rank, at) : std::pair(rank - at, size - at)));
  }
  const int thirds = (size + 2) / 3;
  CHECK(shape(comm.split_if(rank % 3 == 0)) ==
        (rank % 3 == 0 ? std::pair(rank / 3, thirds)
                       : std::pair(rank - rank / 3 - 1, size - thirds)));

  const int power = std::array{0, 1, 1, 2, 2, 4, 4, 4, 4, 8}.at(size);
  CHECK(shape(comm.split_at_power(2)) ==
        (rank < power ? std::pair(rank, power) : std::pair(rank - power, size - power)));
}

TEST_CASE("NBX carries a real message past 2 GiB", "[.large]") {
  const Communicator comm = world();
  Nbx exchange(comm);
  constexpr std::int64_t count = (std::int64_t{1} << 28) + 12'345;
  std::vector<std::int64_t> outbox(comm.rank() == 0 ? count : 0);
  std::iota(outbox.begin(), outbox.end(), 0);
  const std::vector<Message> sends(comm.rank() == 0 ? 1 : 0, {comm.size() - 1, 0, 8 * count});
  HostInbox<std::int64_t> inbox;
  std::int64_t right = 0;
  for (const Message& message : exchange.exchange(std::as_bytes(std::span(outbox)), sends, inbox)) {
    for (const std::int64_t value : inbox.contents(message)) right += value == right ? 1 : 0;
  }
  CHECK(right == (comm.rank() == comm.size() - 1 ? count : 0));
}

// There is no round counter to wrap: the tag alternates, so every other round is its limit.
TEST_CASE("a fast rank's next NBX round is not taken for a slow rank's current one", "[comm]") {
  const Communicator comm = world();
  CHECK(rounds_mixed_up(comm, 10'000) == 0);

  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(comm.get(), comm.rank() % 2, -comm.rank(), &half);
  CHECK(rounds_mixed_up(Communicator(half), 10'000) == 0);
  MPI_Comm_free(&half);
  CHECK(spy.largest_tag < 32768);
}

TEST_CASE("an NBX round is a rank's own messages and one nonblocking barrier", "[comm]") {
  const Communicator comm = world();
  Nbx exchange(comm);
  const auto sends = spy.synchronous_sends;
  const auto barriers = spy.nonblocking_barriers;
  const auto blocking = spy.blocking_collectives;
  deliver(exchange, {{0, {1, 2, 3}}});
  CHECK(spy.synchronous_sends - sends == 1);
  CHECK(spy.nonblocking_barriers - barriers == 1);
  CHECK(spy.blocking_collectives == blocking);
}

TEST_CASE("no collective shares a communicator with a probe for any source", "[comm]") {
  const Communicator comm = world();
  for (const char* protocol : {"nbx", "pcx"}) {
    const auto exchange = make_exchange(protocol, comm);
    spy.probed = spy.synchronised = MPI_COMM_NULL;
    deliver(*exchange, {{comm.rank(), {1}}});
    CHECK((spy.probed != MPI_COMM_NULL && spy.synchronised != MPI_COMM_NULL));
    CHECK(spy.probed != spy.synchronised);
  }
}

// It is meant for Open MPI over UCX, which keeps 24 bits of a tag.
TEST_CASE("NBX goes on for more than 2^24 rounds", "[.rounds]") {
  const Communicator comm = world();
  Nbx exchange(comm);
  const std::array sends{Message{(comm.rank() + 1) % comm.size(), 0, sizeof(int)}};
  HostInbox<int> inbox;
  int wrong = 0;
  for (int round = 0; round < (1 << 24) + 1000; ++round) {
    const auto received = exchange.exchange(std::as_bytes(std::span(&round, 1)), sends, inbox);
    wrong += received.size() == 1 && inbox.contents(received[0])[0] == round ? 0 : 1;
  }
  CHECK(wrong == 0);
}

TEST_CASE("NBX leaves the messages of its parent communicator alone", "[comm]") {
  const Communicator comm = world();
  Nbx exchange(comm);
  for (int tag = 0; tag < 2; ++tag) {
    int received = -1;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Isend(&tag, 1, MPI_INT, comm.rank(), tag, comm.get(), &request);
    CHECK(deliver(exchange, {}).empty());
    CHECK(deliver(exchange, {}).empty());
    MPI_Recv(&received, 1, MPI_INT, comm.rank(), tag, comm.get(), MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(received == tag);
  }
}

TEST_CASE("a persistent exchange keeps the pieces of a long message in order", "[comm]") {
  const Communicator comm = world();
  const int previous = (comm.rank() + comm.size() - 1) % comm.size();
  std::vector<int> out(25);
  std::vector<int> in(25);
  PersistentExchange exchange(comm, std::as_bytes(std::span(out)),
                              std::array{Message{(comm.rank() + 1) % comm.size(), 0, 100}},
                              std::as_writable_bytes(std::span(in)),
                              std::array{Message{previous, 0, 100}}, /*in_host_memory=*/true,
                              /*piece_bytes=*/12);
  for (int round = 0; round < 10; ++round) {
    spy.chaos = round < 9;
    std::iota(out.begin(), out.end(), 100 * comm.rank() + round);
    exchange.start();
    exchange.finish();
    std::iota(out.begin(), out.end(), 100 * previous + round);
    CHECK(in == out);
  }
}

}  // namespace godwit::test
