#include "godwit/io/compare_values.hpp"

#include <algorithm>

#include "godwit/io/memory.hpp"
#include "godwit/io/requests.hpp"

namespace godwit {
namespace {

constexpr std::int64_t batch_length = 1 << 15;  // of which the messages stay in cache

void keep_least(std::optional<std::uint64_t>& least, std::uint64_t id) {
  if (!least || id < *least) least = id;
}

bool need_long_double(const ComparedValues& a, const ComparedValues& b) {
  return a.component.is_wider_than_double() || b.component.is_wider_than_double();
}

/// Ids are checked to be whole numbers, and other values are as stored.
template <class T>
void read_values(const ComparedValues& from, std::int64_t first, std::int64_t count,
                 LargeVector<T>& values) {
  from.file->agree([&] {
    values.resize(count);
    if constexpr (std::is_integral_v<T>) {
      from.component.read(first, values);
    } else {
      from.component.read_stored(first, std::span(values));
    }
  });
}

/// Calls `work(values)` for this rank's share in batches, as often on all ranks.
template <class T, class Work>
void for_each_batch(const Communicator& comm, const ComparedValues& from, LargeVector<T>& stored,
                    const Work& work) {
  for_each_request({from.count, comm.size()}, comm.rank(), [&](std::int64_t first, auto count) {
    read_values(from, first, count, stored);
    const Partition batches{count, static_cast<int>(1 + (comm.max(count) - 1) / batch_length)};
    for (int k = 0; k < batches.ranks; ++k) {
      work(std::span<const T>(stored).subspan(batches.begin(k), batches.size(k)));
    }
  });
}

template <class T>
void compare_by_place_as(const Communicator& comm, const ComparedValues& a, const ComparedValues& b,
                         std::int64_t total, RecordDifference& difference) {
  LargeVector<T> in_a;
  LargeVector<T> in_b;
  for_each_request({total, comm.size()}, comm.rank(), [&](std::int64_t first, std::int64_t count) {
    read_values(a, first, count, in_a);
    read_values(b, first, count, in_b);
    for (std::int64_t at = 0; at < count; at += RecordDifference::batch) {
      difference.add_batch(&in_a[at], a.component.unit(), &in_b[at], b.component.unit(),
                           std::min(RecordDifference::batch, count - at),
                           [&](std::int64_t k) { return first + at + k; });
    }
  });
}

/// Two constants differ everywhere or nowhere, however many values they claim.
bool are_constants(const ComparedValues& a, const ComparedValues& b) {
  return a.component.is_constant() && b.component.is_constant();
}

void compare_constants(const ComparedValues& a, const ComparedValues& b, std::uint64_t place,
                       RecordDifference& difference) {
  LargeVector<long double> in_a;
  LargeVector<long double> in_b;
  read_values(a, 0, 1, in_a);
  read_values(b, 0, 1, in_b);
  difference.add(in_a[0], a.component.unit(), in_b[0], b.component.unit(), place);
}

std::int64_t checked_count(const Communicator& comm, const ComparedValues& ids) {
  constexpr double bytes_per_particle = 24;
  // A small file can claim any number of constant or compressed particles.
  require_memory(comm, ids.file->name(),
                 bytes_per_particle * static_cast<double>(ids.count) / comm.size());
  return ids.count;
}

}  // namespace

void compare_by_place(const Communicator& comm, const ComparedValues& a, const ComparedValues& b,
                      RecordDifference& difference) {
  const std::int64_t count = std::min(a.count, b.count);
  if (count == 0) return;
  if (are_constants(a, b)) {
    compare_constants(a, b, 0, difference);
  } else if (need_long_double(a, b)) {
    compare_by_place_as<long double>(comm, a, b, count, difference);
  } else {
    compare_by_place_as<double>(comm, a, b, count, difference);
  }
}

IdMatching::IdMatching(const Communicator& comm, const ComparedValues& ids_a,
                       const ComparedValues& ids_b)
    : comm_(&comm), office_(comm, checked_count(comm, ids_a)) {
  const std::int64_t share_b = checked_count(comm, ids_b) / comm.size();
  partners_.reserve(share_b + share_b / 16);
  {
    LargeVector<std::uint64_t> stored;
    for_each_batch(comm, ids_a, stored, [&](auto ids) { routes_[0].push_back(office_.post(ids)); });
  }
  faults_[0].least_doubled = office_.close();
  match(ids_b);
  office_.stop_asking();

  least_matched_ = comm.least(least_matched_);
  faults_[1].least_doubled = comm.least(faults_[1].least_doubled);
  for (Faults& faults : faults_) {
    faults.unmatched = comm.sum(faults.unmatched);
    faults.least_unmatched = comm.least(faults.least_unmatched);
  }
}

void IdMatching::match(const ComparedValues& ids_b) {
  std::vector<bool> matched(office_.posted().size());
  std::size_t matches = 0;
  LargeVector<std::uint64_t> stored;
  for_each_batch(*comm_, ids_b, stored, [&](auto ids) {
    routes_[1].push_back(office_.ask(ids));
    const auto numbers = office_.numbers();
    partners_.insert(partners_.end(), numbers.begin(), numbers.end());
    for (std::size_t k = 0; k < numbers.size(); ++k) {
      const std::uint64_t id = office_.asked()[k];
      if (numbers[k] == IdIndex::unknown) {
        ++faults_[1].unmatched;
        keep_least(faults_[1].least_unmatched, id);
      } else if (matched[numbers[k]]) {
        keep_least(faults_[1].least_doubled, id);
      } else {
        matched[numbers[k]] = true;
        ++matches;
        keep_least(least_matched_, id);
      }
    }
  });
  if (matches < matched.size()) find_unmatched(matched);
}

void IdMatching::find_unmatched(const std::vector<bool>& matched) {
  for (std::size_t k = 0; k < matched.size(); ++k) {
    if (matched[k]) continue;
    IdIndex::Number first = 0;  // Of a doubled id, only the first is marked.
    office_.index().find(office_.posted().subspan(k, 1), {&first, 1});
    if (matched[first]) continue;
    ++faults_[0].unmatched;
    keep_least(faults_[0].least_unmatched, office_.posted()[k]);
  }
}

void IdMatching::compare(const ComparedValues& a, const ComparedValues& b,
                         RecordDifference& difference) {
  if (!least_matched_) return;
  if (are_constants(a, b)) {
    compare_constants(a, b, *least_matched_, difference);
  } else if (need_long_double(a, b)) {
    Buffers<long double> wide;
    compare_as(a, b, wide, difference);
  } else {
    compare_as(a, b, buffers_, difference);
  }
}

template <class T>
void IdMatching::compare_as(const ComparedValues& a, const ComparedValues& b, Buffers<T>& buffers,
                            RecordDifference& difference) {
  buffers.held.resize(office_.posted().size());
  T* const held = buffers.held.data();
  T* next = held;
  auto route = routes_[0].begin();
  for_each_batch(*comm_, a, buffers.stored, [&](auto values) {
    office_.relay().forward(*route, values.data(), next);
    next += route++->arrivals();
  });

  constexpr std::int64_t ahead = 64;  // Each value that is held is a miss in the cache.
  route = routes_[1].begin();
  std::span<const IdIndex::Number> partners = partners_;
  std::array<T, RecordDifference::batch> in_a{};
  for_each_batch(*comm_, b, buffers.stored, [&](auto values) {
    office_.relay().forward(*route++, values.data(), buffers.arrived);
    for (std::span<T> in_b = buffers.arrived; !in_b.empty();) {
      const std::int64_t count = std::min<std::int64_t>(RecordDifference::batch, std::ssize(in_b));
      for (std::int64_t k = 0; k < count; ++k) {
        if (k + ahead < std::ssize(partners) && partners[k + ahead] != IdIndex::unknown) {
          __builtin_prefetch(held + partners[k + ahead]);
        }
        if (partners[k] != IdIndex::unknown) {
          in_a[k] = held[partners[k]];
        } else {
          in_a[k] = in_b[k] = 0;
        }
      }
      difference.add_batch(in_a.data(), a.component.unit(), in_b.data(), b.component.unit(), count,
                           [&](std::int64_t k) { return office_.posted()[partners[k]]; });
      in_b = in_b.subspan(count);
      partners = partners.subspan(count);
    }
  });
}

}  // namespace godwit
