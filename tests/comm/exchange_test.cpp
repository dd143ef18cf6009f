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
  for (int rank = 0; rank < comm.size(); ++rank) {
    if (static_cast<int>(random() % 4) >= round % 5) continue;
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

TEST_CASE("every protocol delivers random patterns as an all-to-all does", "[comm]") {
  const Communicator comm = world();
  for (const std::string& protocol : protocol_names()) {
    const auto exchange = make_exchange(protocol, comm);
    for (int round = 0; round < 60; ++round) {
      CAPTURE(protocol, round);
      const Mail mail = random_mail(comm, round, round % 2 == 0 ? 8 : 20'000);
      const bool same = deliver(*exchange, mail) == all_to_all(comm, mail);
      CHECK(same);
    }
  }
}

TEST_CASE("NBX joins a message that is longer than MPI can count", "[comm]") {
  const Communicator comm = world();
  Nbx exchange(comm, /*piece_bytes=*/16);
  for (int round = 0; round < 40; ++round) {
    const Mail mail = random_mail(comm, round, 13);  // Some are a whole number of pieces.
    CHECK(deliver(exchange, mail) == all_to_all(comm, mail));
  }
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
                              std::array{Message{previous, 0, 100}}, /*piece_bytes=*/12);
  for (int round = 0; round < 3; ++round) {
    std::iota(out.begin(), out.end(), 100 * comm.rank() + round);
    exchange.start();
    exchange.finish();
    std::iota(out.begin(), out.end(), 100 * previous + round);
    CHECK(in == out);
  }
}

}  // namespace godwit::test
