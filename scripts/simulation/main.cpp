// Times and checks one protocol on one pattern under SMPI; scripts/simulate builds and runs it.
// The ranks are coroutines of one process, and share its globals.
#include <array>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <numeric>
#include <simgrid/s4u/Actor.hpp>
#include <simgrid/s4u/Barrier.hpp>
#include <simgrid/s4u/Engine.hpp>
#include <utility>

#include "godwit/comm/exchange.hpp"
#include "godwit/comm/hash.hpp"
#include "machine.hpp"

/// The file that `scripts/simulate --add` names defines this.
std::vector<godwit::Protocol> added_protocols();  // NOLINT(misc-use-internal-linkage)
#ifndef ADDED_PROTOCOLS
std::vector<godwit::Protocol> added_protocols() { return {}; }
#endif

namespace simulation {
namespace {

using godwit::Communicator;
using godwit::hash;
using godwit::Message;
namespace s4u = simgrid::s4u;

constexpr int word_bytes = sizeof(std::uint64_t);
constexpr double late_seconds = 20e-6;

/// The options of scripts/simulate, for one row of its table.
struct Experiment {
  std::string pattern;
  std::string protocol;
  int particle_words;
  int fan_out;
  int rounds;
  double noise_seconds;
};

struct Partner {
  int rank;
  int words;
};
/// In the order of ranks. Both patterns are symmetric, so they also say what a rank receives.
using Pattern = std::vector<Partner>;

/// The leavers of a block in a periodic grid of blocks.
Pattern migration_pattern(const Communicator& comm, int particle_words) {
  // By the number of axes along which a neighbour is offset: itself, face, edge, corner.
  constexpr std::array leavers{0, 256, 4, 1};
  std::array<int, 3> blocks{};
  MPI_Dims_create(comm.size(), 3, blocks.data());
  std::map<int, int> words;
  for (int direction = 0; direction < 27; ++direction) {
    int neighbor = 0;
    int axes = 0;
    for (int axis = 0, digits = direction, stride = 1; axis < 3; ++axis, digits /= 3) {
      const int offset = digits % 3 - 1;
      neighbor += (comm.rank() / stride + offset + blocks[axis]) % blocks[axis] * stride;
      stride *= blocks[axis];
      axes += offset * offset;
    }
    if (neighbor != comm.rank()) words[neighbor] += leavers[axes] * particle_words;
  }
  Pattern pattern;
  for (const auto& [rank, count] : words) pattern.push_back({rank, count});
  return pattern;
}

/// One particle for every other rank.
Pattern dense_pattern(const Communicator& comm, int particle_words) {
  Pattern pattern;
  for (int rank = 0; rank < comm.size(); ++rank) {
    if (rank != comm.rank()) pattern.push_back({rank, particle_words});
  }
  return pattern;
}

/// Word i of a message is this plus i.
std::uint64_t first_word(int round, int from, int to) {
  return hash(hash(godwit::hash_id(round), from), to);
}

/// Ends all ranks at once: the sender of a lost message would poll for ever.
[[noreturn]] void fail(const std::string& what) {
  std::fprintf(stderr, "%s\n", what.c_str());
  std::_Exit(1);
}

/// A rank's rounds. The buffers last from one to the next, as they do in a run.
class Rounds {
 public:
  Rounds(int rank, godwit::SparseExchange& exchange) : rank_(rank), exchange_(exchange) {}

  /// Checks what arrives, and returns the seconds that this rank spent in the exchange.
  double run(std::span<const Partner> out, std::span<const Partner> in) {
    ++round_;
    sends_.clear();
    for (const auto& [to, words] : out) {
      sends_.push_back({to, total_bytes(sends_), std::int64_t{words} * word_bytes});
    }
    outbox_.resize(total_bytes(sends_) / word_bytes);
    for (const Message& message : sends_) {
      const auto words = outbox_.begin() + message.offset / word_bytes;
      std::iota(words, words + message.bytes / word_bytes, first_word(round_, rank_, message.rank));
    }
    inbox_.make_room(total_bytes(sends_));

    forgive();  // the harness's own copies
    const double start = s4u::Engine::get_clock();
    const auto received = exchange_.exchange(std::as_bytes(std::span(outbox_)), sends_, inbox_);
    pay();
    check(received, in);
    return s4u::Engine::get_clock() - start;
  }

 private:
  void check(std::span<const Message> received, std::span<const Partner> in) const {
    const auto fail_on = [&](int from, const char* fault) {
      fail("the message from rank " + std::to_string(from) + " to " + std::to_string(rank_) +
           fault);
    };
    std::vector<bool> arrived(in.size());
    for (const Message& message : received) {
      const auto due = std::ranges::lower_bound(in, message.rank, {}, &Partner::rank);
      if (due == in.end() || due->rank != message.rank || arrived[due - in.begin()]) {
        fail_on(message.rank, " was not due");
      }
      arrived[due - in.begin()] = true;
      std::uint64_t expected = first_word(round_, message.rank, rank_);
      if (message.bytes != std::int64_t{due->words} * word_bytes ||
          !std::ranges::all_of(inbox_.contents(message),
                               [&](std::uint64_t word) { return word == expected++; })) {
        fail_on(message.rank, " is wrong");
      }
    }
    for (std::size_t i = 0; i < in.size(); ++i) {
      if (!arrived[i]) fail_on(in[i].rank, " is missing");
    }
  }

  int rank_;
  godwit::SparseExchange& exchange_;
  int round_ = 0;
  std::vector<Message> sends_;
  std::vector<std::uint64_t> outbox_;
  godwit::HostInbox<std::uint64_t> inbox_;
};

/// A round that tempts a protocol to end too soon. Messages go to lower ranks only, so no send
/// waits for the last rank, and that one is late.
void run_uneven_round(const Communicator& comm, const Pattern& pattern, Rounds& rounds) {
  if (comm.rank() == comm.size() - 1) s4u::this_actor::sleep_for(late_seconds);
  const auto higher = std::ranges::upper_bound(pattern, comm.rank(), {}, &Partner::rank);
  rounds.run({pattern.begin(), higher}, {higher, pattern.end()});
}

/// Exponentially distributed with a mean of 1, and the same for every protocol.
double noise(int round, int rank) {
  const auto bits = static_cast<double>(hash(godwit::hash_id(rank), round) >> 11);
  return -std::log1p(-bits * 0x1p-53);
}

/// The clock, and sums over all ranks.
struct Totals {
  double seconds = 0;
  double seconds_in_exchange = 0;
  std::int64_t data_messages = 0;
  std::int64_t all_messages = 0;
};

Totals totals;

/// Collective. It takes no simulated time and sends nothing.
Totals read_totals(const Communicator& comm) {
  static const s4u::BarrierPtr everyone = s4u::Barrier::create(comm.size());
  everyone->wait();
  totals.seconds = s4u::Engine::get_clock();
  totals.all_messages = transfers;
  const Totals now = totals;
  everyone->wait();
  return now;
}

/// Fails once nothing has happened for longer than any rank works or any message takes.
void start_watchdog(const Experiment& experiment) {
  const double seconds = 0.01 * experiment.particle_words + 40 * experiment.noise_seconds;
  s4u::Actor::create("watchdog", s4u::this_actor::get_host(), [seconds] {
    for (std::int64_t seen = -1; seen != notifications;) {
      seen = notifications;
      s4u::this_actor::sleep_for(seconds);
    }
    fail("a round did not end");
  })->daemonize();
}

/// Prints the figures of one row of the table, and ends all ranks without freeing anything.
void simulate(const Experiment& experiment) {
  const Communicator comm(MPI_COMM_WORLD);
  if (comm.rank() == 0) start_watchdog(experiment);
  const Pattern pattern = experiment.pattern == "dense"
                              ? dense_pattern(comm, experiment.particle_words)
                              : migration_pattern(comm, experiment.particle_words);
  godwit::ExchangeOptions options{.fan_out = experiment.fan_out, .partners = std::vector<int>()};
  for (const Partner& partner : pattern) options.partners->push_back(partner.rank);
  const auto exchange = make_exchange(experiment.protocol, comm, options);
  Rounds rounds(comm.rank(), *exchange);

  if (comm.size() <= 512) run_uneven_round(comm, pattern, rounds);
  rounds.run(pattern, pattern);  // Buffers grow, and a protocol may learn the pattern.

  const Totals before = read_totals(comm);
  totals.data_messages -= exchange->traffic().messages;
  for (int round = 0; round < experiment.rounds; ++round) {
    charge(experiment.noise_seconds * noise(round, comm.rank()));
    pay();
    const double seconds = rounds.run(pattern, pattern);
    totals.seconds_in_exchange += seconds;
  }
  totals.data_messages += exchange->traffic().messages;
  const Totals after = read_totals(comm);

  const double samples = static_cast<double>(comm.size()) * experiment.rounds;
  std::printf("%14.1f%14.1f%14.1f%14.1f\n",
              1e6 * (after.seconds - before.seconds) / experiment.rounds,
              static_cast<double>(after.data_messages) / samples,
              static_cast<double>(after.all_messages - before.all_messages) / samples,
              1e6 * after.seconds_in_exchange / samples);
  std::fflush(stdout);
  std::_Exit(0);
}

/// With no arguments, it lists the protocols. scripts/simulate has checked any others.
void run_rank(const std::vector<std::string>& arguments) {
  static bool first = true;
  if (std::exchange(first, false)) {
    for (const godwit::Protocol& protocol : added_protocols()) register_protocol(protocol);
    int ranks = 0;
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    start_network(ranks);
  }
  if (arguments.empty()) {
    for (const std::string& name : godwit::protocol_names()) std::puts(name.c_str());
    return;
  }
  const auto number = [&](int index) { return std::stoi(arguments.at(index)); };
  use_smpi_ibarrier = arguments.at(2) == "smpi";
  ranks_per_node = number(3);
  simulate({.pattern = arguments.at(0),
            .protocol = arguments.at(1),
            .particle_words = (number(4) + word_bytes - 1) / word_bytes,
            .fan_out = number(5),
            .rounds = number(6),
            .noise_seconds = 1e-6 * number(7)});
}

}  // namespace
}  // namespace simulation

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  try {
    simulation::run_rank({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    simulation::fail(error.what());
  }
  MPI_Finalize();
}
