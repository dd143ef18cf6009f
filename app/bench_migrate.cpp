// Times a `Distributor` on a pattern, and checks every particle after every step.
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <random>

#include "bench.hpp"
#include "bench_pattern.hpp"
#include "godwit/comm/errors.hpp"
#include "godwit/comm/hash.hpp"
#include "godwit/comm/reduction.hpp"
#include "godwit/device/loops.hpp"
#include "godwit/device/phases.hpp"
#include "godwit/io/memory.hpp"
#include "godwit/particles/distributor.hpp"

using namespace godwit;

namespace {

/// The indices are (particle, word), and each word has a column, as in a run's store. A particle is
/// its id, a stamp of the rank that is to own it, and then hashes of the id.
using Store = Kokkos::View<std::uint64_t**, Kokkos::LayoutLeft, DeviceSpace>;
using LeaverIndices = Kokkos::View<std::int64_t*, DeviceSpace>;
using LeaverRanks = Kokkos::View<int*, DeviceSpace>;
constexpr int id_word = 0;
constexpr int owner_word = 1;

KOKKOS_FORCEINLINE_FUNCTION std::uint64_t right_word(std::uint64_t id, int word, int owner) {
  if (word == id_word) return id;
  return hash(hash_id(id), word == owner_word ? -1 - owner : word);
}

void create_particles(const Store& store, std::int64_t count, const Communicator& comm) {
  const int rank = comm.rank();
  const std::uint64_t ranks = comm.size();
  for (int word = 0; word < store.extent_int(1); ++word) {
    for_each(
        "bench: create particles", count, KOKKOS_LAMBDA(std::int64_t i) {
          store(i, word) = right_word(i * ranks + rank, word, rank);
        });
  }
}

/// The sum of the hashes of the ids, which changes if a particle is lost or doubled.
std::uint64_t sum_of_ids(const Store& store, std::int64_t count) {
  const Tally sum = tally(
      "bench: hash ids", count,
      KOKKOS_LAMBDA(std::int64_t i) { return Tally::of_hash(hash_id(store(i, id_word))); });
  return sum.low;
}

/// A particle that is on the wrong rank has a wrong stamp.
std::int64_t count_wrong_words(const Store& store, std::int64_t count, int rank) {
  Tally wrong;
  for (int word = owner_word; word < store.extent_int(1); ++word) {
    wrong += tally(
        "bench: check particles", count, KOKKOS_LAMBDA(std::int64_t i) {
          return Tally::of(store(i, word) == right_word(store(i, id_word), word, rank) ? 0 : 1);
        });
  }
  return wrong.count();
}

/// The destinations of a step's leavers, in random order.
LeaverRanks draw_destinations(const MigrationPattern& pattern, int step) {
  std::vector<int> ranks;
  for (const Stream& stream : pattern.sends) {
    ranks.insert(ranks.end(), stream.particles_in(step), stream.rank);
  }
  std::shuffle(ranks.begin(), ranks.end(), std::mt19937_64(step));
  LeaverRanks destinations("bench: destinations", ranks.size());
  Kokkos::deep_copy(destinations,
                    Kokkos::View<int*, Kokkos::HostSpace>(ranks.data(), ranks.size()));
  return destinations;
}

/// Draws one leaver from each of some equal stretches of the store, and stamps it for its new
/// owner.
LeaverIndices draw_leavers(const Store& store, std::int64_t count, const LeaverRanks& destinations,
                           int step) {
  const auto stretches = static_cast<std::int64_t>(destinations.size());
  const LeaverIndices leavers("bench: leavers", stretches);
  for_each(
      "bench: draw leavers", stretches, KOKKOS_LAMBDA(std::int64_t k) {
        const std::int64_t longer = count % stretches;
        const std::int64_t first = k * (count / stretches) + (k < longer ? k : longer);
        const std::int64_t length = count / stretches + (k < longer ? 1 : 0);
        const std::int64_t i = first + static_cast<std::int64_t>(hash(hash_id(step), k) % length);
        leavers(k) = i;
        store(i, owner_word) = right_word(store(i, id_word), owner_word, destinations(k));
      });
  return leavers;
}

/// Sums over all ranks and the timed steps.
struct MigrationResult {
  double particles = 0;
  double on_fullest_rank = 0;
  double leavers = 0;
  double partners = 0;
  double bytes = 0;             // as if each particle went straight to its destination
  double messages = 0;          // that the protocol really sent
  std::vector<double> seconds;  // of each step on this rank, with the warm-up
  std::string fault;            // which ends the steps
};

MigrationResult time_migration(const Communicator& comm, Distributor& distributor,
                               const MigrationPattern& pattern) {
  const Exec exec;
  Store store("bench: particles", pattern.particles + pattern.extremes().gained,
              pattern.particle_bytes / 8);
  std::int64_t count = pattern.particles;
  create_particles(store, count, comm);
  const std::uint64_t first_ids = sum_of_ids(store, count);

  MigrationResult result;
  for (int step = 0; step < warm_up_rounds + pattern.steps && result.fault.empty(); ++step) {
    const LeaverRanks destinations = draw_destinations(pattern, step);
    const LeaverIndices leavers = draw_leavers(store, count, destinations, step);
    const std::int64_t before = count;
    const std::int64_t messages_before = distributor.traffic().messages;
    fence();
    MPI_Barrier(comm.get());
    const Stopwatch watch;
    count = distributor.migrate(exec, count, leavers, destinations, store);
    fence();
    result.seconds.push_back(watch.seconds());

    std::int64_t expected = before - static_cast<std::int64_t>(leavers.size());
    for (const Stream& stream : pattern.receives) expected += stream.particles_in(step);
    const auto faults = all_reduce(comm, {Tally::of(std::abs(count - expected)),
                                          Tally::of(count_wrong_words(store, count, comm.rank())),
                                          Tally::of_hash(sum_of_ids(store, count) - first_ids)});
    if (faults[0].low != 0 || faults[1].low != 0 || faults[2].low != 0) {
      result.fault = fmt::format(
          "after migration {}, the ranks' counts are off by {}, {} words are wrong for their "
          "particle or its rank, and the ids {}",
          step + 1, faults[0].count(), faults[1].count(),
          faults[2].low == 0 ? "are all there" : "have changed");
    }
    if (step < warm_up_rounds) continue;

    std::int64_t bytes = 0;
    for (const Message& message : distributor.sends()) bytes += message.bytes;
    const auto sums =
        all_reduce(comm, {Tally::of(before, static_cast<double>(before)),
                          Tally::of(static_cast<std::int64_t>(leavers.size())),
                          Tally::of(std::ssize(distributor.sends())), Tally::of(bytes),
                          Tally::of(distributor.traffic().messages - messages_before)});
    result.particles += sums[0].sum();
    result.on_fullest_rank += sums[0].max;
    result.leavers += sums[1].sum();
    result.partners += sums[2].sum();
    result.bytes += sums[3].sum();
    result.messages += sums[4].sum();
  }
  return result;
}

void require_memory_for(const Communicator& comm, const MigrationPattern& pattern,
                        const std::string& cause) {
  const MigrationPattern::Extremes most = pattern.extremes();
  const auto records =
      static_cast<double>(pattern.particles + most.gained + most.leaving + most.arriving);
  constexpr double list_bytes_per_leaver = 40;
  require_device_memory(comm, cause,
                        records * static_cast<double>(pattern.particle_bytes) +
                            list_bytes_per_leaver * static_cast<double>(most.leaving));
}

}  // namespace

bool MigrateBench::run(const Communicator& comm) const {
  const MigrationPattern pattern = MigrationPattern::from_options(comm, *this);
  require_memory_for(comm, pattern, particles ? "--particles" : replay_path.value_or("--bytes"));
  comm.agree<InputError>([&] {
    std::error_code absent;
    if (replay_path && std::filesystem::equivalent(*replay_path, csv_path, absent)) {
      throw InputError("--csv would overwrite the file of --replay");
    }
  });
  BenchOutput output(comm, csv_path);
  output.print(fmt::format(
      "Measured over {} steps on {} ranks\n{:<10}{:>12}{:>12}{:>10}{:>7}{:>11}{:>14}{:>15}\n",
      pattern.steps, comm.size(), "protocol", "particles", "fraction", "partners", "bytes",
      "imbalance", "microseconds", "leavers_per_s"));

  const ExchangeOptions options{.fan_out = fan_out, .partners = pattern.partners()};
  std::string csv =
      "protocol,ranks,steps,particles,fraction,partners,bytes,imbalance,microseconds,leavers_per_s,"
      "messages_per_rank,bytes_per_rank,verdict\n";
  bool right = true;
  for (const std::string& protocol : protocols) {
    std::optional<Distributor> distributor;
    try {
      distributor.emplace(comm.get(), ExchangeSettings{protocol, options});
    } catch (const InputError& error) {
      // A protocol that this MPI cannot run is left out, unless no other is wanted.
      if (protocols.size() == 1) throw;
      output.print(fmt::format("Left out: {}\n", error.what()));
      continue;
    }
    const MigrationResult sums = time_migration(comm, *distributor, pattern);
    if (!sums.fault.empty()) {
      right = false;
      output.print(fmt::format("{:<10}FAILED: {}\n", protocol, sums.fault));
      csv += fmt::format("{},{},{},,,,,,,,,,FAILED\n", protocol, comm.size(), pattern.steps);
      continue;
    }
    const double rank_steps = static_cast<double>(comm.size()) * pattern.steps;
    const double seconds = slowest_median(comm, sums.seconds);
    const double all = sums.particles / pattern.steps;
    const double leaving = sums.leavers / sums.particles;
    const double size =
        sums.leavers > 0 ? sums.bytes / sums.leavers : static_cast<double>(pattern.particle_bytes);
    const double fullest = sums.on_fullest_rank * comm.size() / sums.particles;
    const double rate = sums.leavers / pattern.steps / seconds;
    output.print(fmt::format(
        "{:<10}{:>12.0f}{:>12.4g}{:>10.4g}{:>7.0f}{:>11.4g}{:>14.1f}{:>15.4g}\n", protocol, all,
        leaving, sums.partners / rank_steps, size, fullest, 1e6 * seconds, rate));
    csv += fmt::format(
        "{},{},{},{:.0f},{:.6g},{:.6g},{:.0f},{:.6g},{:.3f},{:.6g},{:.6g},{:.10g},PASSED\n",
        protocol, comm.size(), pattern.steps, all, leaving, sums.partners / rank_steps, size,
        fullest, 1e6 * seconds, rate, sums.messages / rank_steps, sums.bytes / rank_steps);
  }
  output.finish(csv);
  return right;
}
