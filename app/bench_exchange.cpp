#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "bench.hpp"
#include "godwit/comm/errors.hpp"
#include "godwit/comm/hash.hpp"
#include "godwit/comm/reduction.hpp"
#include "godwit/device/phases.hpp"
#include "godwit/domain/decomposition.hpp"
#include "godwit/io/memory.hpp"

using namespace godwit;

namespace {

/// The ranks that this one writes to in a round.
std::set<int> destinations(const std::string& pattern, const Communicator& comm, int round) {
  std::set<int> ranks;
  if (pattern == "neighbor") {  // Blocks that touch this one's, in a cube with walls.
    const Decomposition blocks({{}, {1024, 1024, 1024}}, comm.size());
    blocks.for_each_overlap(blocks.block(comm.rank()).grown({1, 1, 1}),
                            [&](int rank, const Box&) { ranks.insert(rank); });
  } else if (pattern == "random") {  // Up to four, drawn anew in each round.
    for (int draw = 0; draw < 4; ++draw) {
      ranks.insert(static_cast<int>(hash(hash(hash_id(round), comm.rank()), draw) % comm.size()));
    }
  } else {
    for (int rank = 0; rank < (pattern == "dense" ? comm.size() : 1); ++rank) ranks.insert(rank);
  }
  ranks.erase(comm.rank());
  return ranks;
}

std::uint64_t label(int round, int from, int to) { return hash(hash(hash_id(round), from), to); }

struct Result {
  double microseconds;  // the median over rounds of the slowest rank's
  double messages;      // in a round, on the rank that sends most
  bool right;
};

/// Every word of a message follows from its label, and the labels sent and received must add up
/// alike.
Result time_rounds(const Communicator& comm, SparseExchange& exchange, const std::string& pattern,
                   std::int64_t words, int repeats) {
  std::vector<double> seconds;
  std::vector<std::uint64_t> outbox;
  HostInbox<std::uint64_t> inbox;
  Tally labels;
  Tally wrong;
  const std::int64_t messages_before = exchange.traffic().messages;
  for (int round = 0; round < warm_up_rounds + repeats; ++round) {
    std::vector<Message> sends;
    outbox.clear();
    for (const int rank : destinations(pattern, comm, round)) {
      sends.push_back({rank, total_bytes(sends), 8 * words});
      const std::uint64_t first = label(round, comm.rank(), rank);
      for (std::int64_t i = 0; i < words; ++i) outbox.push_back(first + i);
      labels += Tally::of_hash(first);
    }

    MPI_Barrier(comm.get());
    const Stopwatch watch;
    const auto received = exchange.exchange(std::as_bytes(std::span(outbox)), sends, inbox);
    seconds.push_back(watch.seconds());

    for (const Message& message : received) {
      std::uint64_t expected = label(round, message.rank, comm.rank());
      labels += Tally::of_hash(-expected);
      std::int64_t right = 0;
      for (const std::uint64_t word : inbox.contents(message)) right += word == expected++ ? 1 : 0;
      wrong += Tally::of(right == words && message.bytes == 8 * words ? 0 : 1);
    }
  }
  const auto sent = static_cast<double>(exchange.traffic().messages - messages_before);
  const auto sums = all_reduce(comm, {labels, wrong, Tally::of(0, sent)});
  return {1e6 * slowest_median(comm, seconds), sums[2].max / (warm_up_rounds + repeats),
          sums[0].low == 0 && sums[1].count() == 0};
}

}  // namespace

bool ExchangeBench::run(const Communicator& comm) const {
  const auto largest = static_cast<double>(*std::max_element(bytes.begin(), bytes.end()));
  require_memory(comm, "--bytes", 4 * largest * comm.size());
  BenchOutput output(comm, csv_path);

  // A protocol that this MPI cannot run is left out, unless no other is wanted.
  std::vector<std::pair<std::string, std::unique_ptr<SparseExchange>>> exchanges;
  for (const std::string& protocol : protocols) {
    try {
      exchanges.emplace_back(
          protocol,
          make_exchange(protocol, comm, {.fan_out = fan_out, .partners = std::vector<int>()}));
    } catch (const InputError& error) {
      if (protocols.size() == 1) throw;
      output.print(fmt::format("Left out: {}\n", error.what()));
    }
  }
  output.print(fmt::format("Microseconds for a round on {} ranks\n{:<12}{:>10}", comm.size(),
                           "pattern", "bytes"));
  for (const auto& [protocol, exchange] : exchanges) output.print(fmt::format("{:>11}", protocol));

  std::string csv = "pattern,bytes,protocol,ranks,microseconds,messages_per_rank,verdict\n";
  bool right = true;
  for (const std::string& pattern : patterns) {
    // A protocol that must know its partners is told them. In the random pattern all ranks are.
    ExchangeOptions options{.fan_out = fan_out};
    if (const std::set<int> ranks = destinations(pattern, comm, 0); pattern != "random") {
      options.partners.emplace(ranks.begin(), ranks.end());
    }
    for (auto& [protocol, exchange] : exchanges) {
      if (find_protocol(protocol).needs_partners) exchange = make_exchange(protocol, comm, options);
    }
    for (const std::int64_t size : bytes) {
      const std::int64_t words = (size + 7) / 8;
      output.print(fmt::format("\n{:<12}{:>10}", pattern, 8 * words));
      for (const auto& [protocol, exchange] : exchanges) {
        const Result result = time_rounds(comm, *exchange, pattern, words, repeats);
        output.print(result.right ? fmt::format("{:>11.1f}", result.microseconds) : "     FAILED");
        csv +=
            fmt::format("{},{},{},{},{:.3f},{:.4g},{}\n", pattern, 8 * words, protocol, comm.size(),
                        result.microseconds, result.messages, result.right ? "PASSED" : "FAILED");
        right = right && result.right;
      }
    }
  }
  output.print("\n");
  output.finish(csv);
  return right;
}
