#include "bench_pattern.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "bench_traffic_file.hpp"
#include "godwit/comm/errors.hpp"
#include "godwit/comm/hash.hpp"
#include "godwit/comm/partition.hpp"

using namespace godwit;

namespace {

constexpr std::int64_t default_particles = 1'000'000;

/// A steady pattern: every rank receives as many particles as it sends, so its count never changes.
///
/// The ranks form a ring. Each trades equal numbers with the ranks up to `partners / 2` places away
/// on both sides. An odd partner more is the rank opposite or, if there is none, the next one
/// along, which sends nothing back. Rank 0 is the fullest. Its trades are larger by a surplus, so
/// that all ranks lose the same fraction of their particles, as far as rank 0 can get that many
/// back.
class Ring {
 public:
  Ring(int ranks, std::int64_t particles, double fraction, int partners, double imbalance)
      : ranks_(ranks), mutual_(partners - (partners % 2) * (ranks % 2)) {
    const auto wanted = std::llround(fraction * static_cast<double>(particles));
    const std::int64_t links = std::int64_t{ranks} * partners;
    if (wanted < links) {
      throw InputError(fmt::format(
          "--fraction {} of {} particles is {} leavers, too few for one from each of {} ranks to "
          "each of its {} partners",
          fraction, particles, wanted, ranks, partners));
    }
    if (mutual_ > 0 && ranks > 2) {
      // Rank 0 then sends (wanted - 2 surplus) / ranks + surplus = imbalance * wanted / ranks.
      const double ideal = (imbalance - 1) * static_cast<double>(wanted) / (ranks - 2);
      const double possible = std::min(ideal, static_cast<double>(wanted - links) / 2);
      surplus_ = static_cast<std::int64_t>(possible);
      surplus_share_ = possible / static_cast<double>(wanted);
    }
    const std::int64_t even_part = wanted - 2 * surplus_;
    if (mutual_ < partners) one_way_ = even_part / links;
    if (mutual_ > 0) traded_ = (even_part - one_way_ * ranks) / 2;

    const std::int64_t stayers = particles - 2 * (traded_ + surplus_) - one_way_ * ranks;
    const std::int64_t leavers_of_first = leavers(0);
    const double mean = static_cast<double>(particles) / ranks;
    const std::int64_t wanted_stayers = std::llround(imbalance * mean) - leavers_of_first;
    constexpr int rounding = 2;  // particles, by which the ranks' trades may differ
    if (wanted_stayers > stayers + rounding) {
      throw InputError(fmt::format(
          "--imbalance {} cannot be held with --fraction {} and --partners {} on {} ranks: the "
          "fullest rank would have to send more particles than it can get back; the most is {}",
          imbalance, fraction, partners, ranks,
          std::floor(1000 * static_cast<double>(stayers + leavers_of_first) / mean) / 1000));
    }
    stayers_of_first_ = std::clamp<std::int64_t>(wanted_stayers, 0, stayers);
    other_stayers_ = stayers - stayers_of_first_;
  }

  std::int64_t particles(int rank) const {
    return leavers(rank) +
           (rank == 0 ? stayers_of_first_ : stayers_below(rank + 1) - stayers_below(rank));
  }

  /// Those that a rank sends, for a `direction` of 1, or receives, for -1.
  std::vector<Stream> streams(int rank, int direction) const {
    std::vector<Stream> list;
    for (int k = 0; k < mutual_; ++k) {
      const int other = along(rank, offset(k));
      // Each trade has a number, which both of its ranks work out alike.
      const bool is_first = opposite(k) ? rank < other : k % 2 == 0;
      const std::int64_t trade = std::int64_t{k / 2} * ranks_ + (is_first ? rank : other);
      std::int64_t count = share(traded_, std::int64_t{ranks_} * mutual_ / 2, trade);
      if (rank == 0) count += share(surplus_, mutual_, k);
      if (other == 0) count += share(surplus_, mutual_, opposite(k) ? k : k ^ 1);
      list.push_back({other, count});
    }
    if (one_way_ > 0) list.push_back({along(rank, direction * (mutual_ / 2 + 1)), one_way_});
    return list;
  }

 private:
  static std::int64_t share(std::int64_t total, std::int64_t parts, std::int64_t part) {
    return total / parts + (part < total % parts ? 1 : 0);
  }

  bool opposite(int k) const { return k == mutual_ - 1 && k % 2 == 0; }

  /// The places from a rank to its k-th mutual partner: 1, -1, 2, -2 and so on.
  int offset(int k) const { return opposite(k) ? ranks_ / 2 : (k / 2 + 1) * (1 - k % 2 * 2); }
  int along(int rank, int places) const { return (rank + places + ranks_) % ranks_; }

  std::int64_t leavers(int rank) const {
    std::int64_t count = 0;
    for (const Stream& stream : streams(rank, 1)) count += stream.particles;
    return count;
  }

  /// The stayers of the ranks from 1 up to `end`, in proportion to their leavers before rounding.
  std::int64_t stayers_below(int end) const {
    const auto weight_below = [&](int rank) {
      double weight = (rank - 1) * (1 - 2 * surplus_share_) / ranks_;
      for (int k = 0; k < mutual_; ++k) {
        if (along(0, offset(k)) < rank) weight += surplus_share_ / mutual_;
      }
      return weight;
    };
    return std::llround(weight_below(end) / weight_below(ranks_) *
                        static_cast<double>(other_stayers_));
  }

  int ranks_;
  int mutual_;                // the partners that send back
  double surplus_share_ = 0;  // of all leavers, before rounding
  // Particles in a step:
  std::int64_t traded_ = 0;   // each way, in all trades together
  std::int64_t surplus_ = 0;  // each way, in all of rank 0's trades together
  std::int64_t one_way_ = 0;  // from each rank to the partner that sends nothing back
  std::int64_t stayers_of_first_ = 0;
  std::int64_t other_stayers_ = 0;
};

MigrationPattern steady_pattern(const Communicator& comm, const MigrateBench& options) {
  const int others = comm.size() - 1;
  const double fraction =
      options.fraction.value_or(others == 0 || options.partners == 0 ? 0 : 0.05);
  const int partners = options.partners.value_or(fraction > 0 ? std::min(others, 6) : 0);
  if (partners > others) {
    throw InputError(fmt::format("--partners {} needs at least {} ranks, but this job has {}",
                                 partners, partners + 1, comm.size()));
  }
  if (fraction > 0 && partners == 0) {
    throw InputError(fmt::format("--fraction {} needs {}", fraction,
                                 others == 0 ? "at least 2 ranks" : "--partners of at least 1"));
  }
  if (options.imbalance > comm.size()) {
    throw InputError(
        fmt::format("--imbalance {} is more than the number of ranks, {}, at which one "
                    "rank has all particles",
                    options.imbalance, comm.size()));
  }
  const Ring ring(comm.size(), options.particles.value_or(default_particles), fraction, partners,
                  options.imbalance);
  MigrationPattern pattern;
  pattern.particles = ring.particles(comm.rank());
  pattern.particle_bytes = options.bytes.value_or(pattern.particle_bytes);
  pattern.steps = options.steps.value_or(pattern.steps);
  pattern.sends = ring.streams(comm.rank(), 1);
  pattern.receives = ring.streams(comm.rank(), -1);
  return pattern;
}

/// The file does not say how large its particles were. This is the least size, from that of a
/// drift particle up, of which every row has a whole number.
std::int64_t likely_particle_bytes(const std::vector<TrafficRow>& rows) {
  constexpr std::int64_t least = 64;
  for (std::int64_t size = least; size <= MigrateBench::max_bytes; size += 8) {
    const auto fits = [&](const TrafficRow& row) {
      return row.bytes % size == 0 && row.bytes / size >= row.messages;
    };
    if (std::ranges::all_of(rows, fits)) return size;
  }
  return least;
}

MigrationPattern replayed_pattern(const Communicator& comm, const MigrateBench& options) {
  const std::vector<TrafficRow> rows = read_traffic_file(comm, *options.replay_path);
  const std::int64_t period =
      options.replay_steps.value_or(std::ranges::max(rows, {}, &TrafficRow::messages).messages);
  MigrationPattern pattern;
  pattern.particle_bytes = options.bytes ? *options.bytes : likely_particle_bytes(rows);
  const std::int64_t whole_periods = (pattern.steps + period - 1) / period * period;
  pattern.steps =
      options.steps.value_or(static_cast<int>(std::min<std::int64_t>(whole_periods, 1000)));
  for (const TrafficRow& row : rows) {
    const std::int64_t particles = std::max<std::int64_t>(
        1, (row.bytes + pattern.particle_bytes / 2) / pattern.particle_bytes);
    if (particles / period > MigrateBench::max_particles / 1000) {
      throw InputError(fmt::format("{}: rank {} sends more in a step than any memory holds",
                                   *options.replay_path, row.from));
    }
    const auto stream_with = [&](int rank) {
      return Stream{rank, particles, static_cast<int>(std::min({row.messages, period, particles})),
                    period, static_cast<std::int64_t>(hash(hash_id(row.from), row.to) % period)};
    };
    if (row.from == comm.rank()) pattern.sends.push_back(stream_with(row.to));
    if (row.to == comm.rank()) pattern.receives.push_back(stream_with(row.from));
  }

  // A rank may send more than it receives. It starts with what that takes, and a share of the rest.
  const std::int64_t needed = pattern.extremes().needed;
  const std::int64_t least = comm.sum(needed);
  const std::int64_t total = options.particles.value_or(std::max(least, default_particles));
  if (total < least) {
    throw InputError(
        fmt::format("--particles {} is too few: {} steps of {} and the warm-up need {}", total,
                    pattern.steps, *options.replay_path, least));
  }
  pattern.particles = needed + Partition{total - least, comm.size()}.size(comm.rank());
  return pattern;
}

}  // namespace

std::int64_t Stream::particles_in(std::int64_t step) const {
  const std::int64_t place = (step + phase) % period;
  const std::int64_t message = place * messages / period;
  if ((place + 1) * messages / period == message) return 0;
  return Partition{particles, messages}.size(static_cast<int>(message));
}

MigrationPattern MigrationPattern::from_options(const Communicator& comm,
                                                const MigrateBench& options) {
  if (const std::int64_t bytes = options.bytes.value_or(0); bytes % 8 != 0) {
    throw InputError(fmt::format("--bytes: must be a multiple of 8, such as {} or {}",
                                 bytes / 8 * 8, bytes / 8 * 8 + 8));
  }
  return options.replay_path ? replayed_pattern(comm, options) : steady_pattern(comm, options);
}

std::vector<int> MigrationPattern::partners() const {
  std::set<int> ranks;
  for (const Stream& stream : sends) ranks.insert(stream.rank);
  for (const Stream& stream : receives) ranks.insert(stream.rank);
  return {ranks.begin(), ranks.end()};
}

MigrationPattern::Extremes MigrationPattern::extremes() const {
  // No memory holds more than this limit, which keeps the sums from overflowing.
  constexpr std::int64_t limit = 2 * MigrateBench::max_particles;
  Extremes most;
  std::int64_t gained = 0;
  for (int step = 0; step < warm_up_rounds + steps && std::abs(gained) < limit; ++step) {
    std::int64_t leaving = 0;
    std::int64_t arriving = 0;
    for (const Stream& stream : sends) leaving += stream.particles_in(step);
    for (const Stream& stream : receives) arriving += stream.particles_in(step);
    most = {std::max(most.needed, leaving - gained),
            std::max(most.gained, gained + arriving - leaving), std::max(most.leaving, leaving),
            std::max(most.arriving, arriving)};
    gained += arriving - leaving;
  }
  return most;
}
