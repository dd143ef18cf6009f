// Rounds in parts, and the protocols that know their partners or their node.
#include <chrono>
#include <cstring>
#include <map>
#include <random>
#include <set>
#include <thread>

#include "godwit/comm/adjacent_exchange.hpp"
#include "godwit/comm/errors.hpp"
#include "godwit/comm/hash.hpp"
#include "godwit/comm/nbx.hpp"
#include "spy.hpp"
#include "support.hpp"

namespace godwit::test {
namespace {

/// Nodes of 1, 2, 3... ranks, whose ranks are not in a row.
int uneven_node(int rank) { return std::array{2, 1, 2, 0, 1, 2, 3, 3, 3}[rank % 9]; }

struct OnNodes {
  explicit OnNodes(int (*layout)(int)) { spy.node_of_rank = layout; }
  OnNodes(const OnNodes&) = delete;
  OnNodes& operator=(const OnNodes&) = delete;
  ~OnNodes() { spy.node_of_rank = nullptr; }
};

constexpr int kinds = 3;
using Sums = std::array<std::uint64_t, kinds>;  // of the hashes of the words of each kind

struct PlannedPart {
  int kind;
  std::vector<std::uint64_t> words;
  std::vector<Message> sends;
};

/// From no parts to more than a window's queue holds. A few messages are longer than any buffer.
std::vector<PlannedPart> planned_parts(int round, int from, int ranks) {
  std::mt19937_64 random(100 * round + from);
  std::vector<PlannedPart> parts(round % 4 == 0 ? random() % 25 : random() % 3);
  for (PlannedPart& part : parts) {
    part.kind = static_cast<int>(random() % kinds);
    for (int to = 0; to < ranks; ++to) {
      if (random() % 3 == 0) continue;
      const auto words =
          static_cast<std::int64_t>(1 + random() % (random() % 40 == 0 ? 60'000 : 50));
      part.sends.push_back({to, total_bytes(part.sends), 8 * words});
      const std::uint64_t first = random();
      for (std::int64_t k = 0; k < words; ++k) part.words.push_back(first + k);
    }
  }
  return parts;
}

void add_words(std::uint64_t& sum, std::span<const std::byte> bytes) {
  for (std::size_t at = 0; at < bytes.size(); at += 8) {
    std::uint64_t word = 0;
    std::memcpy(&word, &bytes[at], 8);
    sum += hash_id(word);
  }
}

Sums due_in(int round, const Communicator& comm) {
  Sums sums{};
  for (int from = 0; from < comm.size(); ++from) {
    for (const PlannedPart& part : planned_parts(round, from, comm.size())) {
      for (const auto& [to, offset, bytes] : part.sends) {
        if (to != comm.rank()) continue;
        add_words(sums[part.kind], std::as_bytes(std::span(part.words)).subspan(offset, bytes));
      }
    }
  }
  return sums;
}

/// In every other round it uses what has arrived after each part, and frees the room.
Sums stream_round(StreamingExchange& exchange, int round, const Communicator& comm) {
  std::array<HostInbox<std::uint64_t>, kinds> inboxes;
  exchange.open(std::array<Inbox*, kinds>{inboxes.data(), &inboxes[1], &inboxes[2]}, round % 3 > 0);
  Sums sums{};
  const auto take = [&] {
    exchange.settle();
    for (int k = 0; k < kinds; ++k)
      add_words(sums[k], inboxes[k].room().first(exchange.in_inbox(k)));
    for (const auto& [kind, bytes] : exchange.in_shared_memory()) add_words(sums[kind], bytes);
    exchange.release();
    CHECK(exchange.empty_inboxes());
  };
  const std::vector<PlannedPart> parts = planned_parts(round, comm.rank(), comm.size());
  for (const PlannedPart& part : parts) {
    auto outbox = std::as_bytes(std::span(part.words));
    if (const auto shared = exchange.shared_outbox(round % 5 > 1 ? std::ssize(outbox) : 0);
        !shared.empty()) {
      std::ranges::copy(outbox, shared.begin());
      outbox = shared;
    }
    exchange.send(outbox, part.sends, part.kind, &part == &parts.back());
    exchange.advance();
    if (round % 8 < 4) take();
    if (hash(round, comm.rank()) % 8 == 0)
      std::this_thread::sleep_for(std::chrono::microseconds(300));
  }
  if (parts.empty()) exchange.send({}, {}, 0, /*last=*/true);
  while (!exchange.advance()) continue;
  take();
  return sums;
}

/// Sends so many words to each of some ranks, and returns the bytes that came from each.
std::map<int, std::int64_t> greet(SparseExchange& exchange, const std::set<int>& ranks,
                                  std::int64_t words = 1) {
  const std::vector<std::uint64_t> outbox(words, 7);
  std::vector<Message> sends;
  sends.reserve(ranks.size());
  for (const int rank : ranks) sends.push_back({rank, 0, 8 * words});
  HostInbox<std::uint64_t> inbox;
  std::map<int, std::int64_t> heard;
  for (const Message& message : exchange.exchange(std::as_bytes(std::span(outbox)), sends, inbox)) {
    heard[message.rank] = 8 * std::ranges::count(inbox.contents(message), 7);
  }
  return heard;
}

}  // namespace

TEST_CASE("a round in parts delivers each kind whole, on uneven nodes and with delays", "[comm]") {
  const Communicator comm = world();
  for (const auto& [protocol, layout] : std::vector<std::pair<std::string, int (*)(int)>>{
           {"nbx", nullptr}, {"adjacent", nullptr}, {"node", nullptr}, {"node", uneven_node}}) {
    const OnNodes nodes(layout);
    const auto exchange = make_exchange(protocol, comm);
    constexpr int rounds = 24;
    std::vector<Sums> received;
    received.reserve(rounds);
    for (int round = 0; round < rounds; ++round) {
      spy.chaos = round >= rounds / 2;
      received.push_back(stream_round(dynamic_cast<StreamingExchange&>(*exchange), round, comm));
    }
    spy.chaos = false;
    for (int round = 0; round < rounds; ++round) {
      CAPTURE(protocol, layout != nullptr, round);
      CHECK(received[round] == due_in(round, comm));
    }
  }
}

TEST_CASE("the node protocol sends one message from each node to each other", "[comm]") {
  const Communicator comm = world();
  const OnNodes nodes(uneven_node);
  std::set<int> everyone;
  std::set<int> all_nodes;
  std::int64_t within_nodes = 0;
  for (int rank = 0; rank < comm.size(); ++rank) {
    everyone.insert(rank);
    all_nodes.insert(uneven_node(rank));
    for (int other = 0; other < rank; ++other) {
      within_nodes += uneven_node(other) == uneven_node(rank) ? 2 : 0;
    }
  }
  const auto exchange = make_exchange("node", comm);
  const auto before = spy.synchronous_sends;
  const auto heard = greet(*exchange, everyone, 5);
  const std::int64_t by_mpi = comm.sum(spy.synchronous_sends - before);
  CHECK(std::ranges::count(heard, 40, [](const auto& from) { return from.second; }) == comm.size());
  CHECK(by_mpi == std::ssize(all_nodes) * (std::ssize(all_nodes) - 1));
  CHECK(comm.sum(exchange->traffic().messages) == by_mpi + within_nodes);
}

TEST_CASE("an adjacent round has no collective, and waits only for partners", "[comm]") {
  const Communicator comm = world();
  // Each even rank names the next, which so becomes its partner too.
  const int mate = (comm.rank() ^ 1) < comm.size() ? comm.rank() ^ 1 : comm.rank();
  const auto exchange =
      make_exchange("adjacent", comm,
                    {.partners = comm.rank() % 2 == 0 ? std::vector{mate} : std::vector<int>()});
  // The other pairs do not start before the first has finished all its rounds.
  if (comm.rank() > 1) MPI_Recv(nullptr, 0, MPI_INT, 0, 0, comm.get(), MPI_STATUS_IGNORE);
  const auto collectives = [] {
    return spy.blocking_collectives + spy.nonblocking_barriers + spy.nonblocking_reductions;
  };
  const auto before = collectives();
  for (const std::int64_t words : {1, 8192, 8193, 100'000, 2}) {  // The buffer holds 8,192.
    CHECK(greet(*exchange, {mate}, words) == std::map<int, std::int64_t>{{mate, 8 * words}});
  }
  CHECK(greet(*exchange, {}).empty());
  CHECK(collectives() == before);
  for (int rank = 2; comm.rank() == 0 && rank < comm.size(); ++rank) {
    MPI_Send(nullptr, 0, MPI_INT, rank, 0, comm.get());
  }
  if (comm.rank() == 0 && comm.size() > 2) CHECK_THROWS_AS(greet(*exchange, {2}), NotAPartner);
  CHECK_THROWS_AS(make_exchange("adjacent", comm, {.partners = std::vector{comm.size()}}),
                  InputError);
}

TEST_CASE("a protocol that is registered needs a new, plain name", "[serial]") {
  for (const char* name : {"nbx", "", "Two words"}) {
    CHECK_THROWS_AS(register_protocol({name, Protocol::construct<Nbx>}), std::invalid_argument);
  }
}

TEST_CASE("a protocol that bounds its buffers holds parts back from a rank that is not listening",
          "[comm]") {
  const Communicator comm = world();
  const std::array<std::byte, 8> outbox{};
  const std::array sends{Message{(comm.rank() + 1) % comm.size(), 0, outbox.size()}};
  for (const std::string& protocol : protocol_names()) {
    if (!find_protocol(protocol).bounds_buffers) continue;
    CAPTURE(protocol);
    const auto made = make_exchange(protocol, comm);
    auto& exchange = dynamic_cast<StreamingExchange&>(*made);
    HostInbox<std::byte> inbox;
    exchange.open(std::array<Inbox*, 1>{&inbox});
    exchange.send(outbox, sends, 0, /*last=*/false);  // It may meet a posted receive.
    const auto second = exchange.send(outbox, sends, 0, /*last=*/false);
    MPI_Barrier(comm.get());
    if (comm.size() > 1) CHECK_FALSE(exchange.delivered(second));
    MPI_Barrier(comm.get());
    exchange.send({}, {}, 0, /*last=*/true);
    while (!exchange.advance()) continue;
    CHECK(exchange.in_inbox(0) == 2 * std::ssize(outbox));
  }
}

}  // namespace godwit::test
