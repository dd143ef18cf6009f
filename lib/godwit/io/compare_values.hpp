// Finds the largest difference between the values of two components. Every call is collective, and
// reads each rank's even share once.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "godwit/comm/post_office.hpp"
#include "godwit/io/compared_file.hpp"
#include "godwit/io/record_difference.hpp"

namespace godwit {

/// The first `count` values of a component.
struct ComparedValues {
  const ComparedFile* file;
  Component component;
  std::int64_t count;
};

/// Compares the values that have the same index.
void compare_by_place(const Communicator& comm, const ComparedValues& a, const ComparedValues& b,
                      RecordDifference& difference);

/// Which particles of two files have the same id. The ids are matched once, at the post office.
/// Then one component at a time follows them there, so no more than that is ever held.
class IdMatching {
 public:
  IdMatching(const Communicator& comm, const ComparedValues& ids_a, const ComparedValues& ids_b);

  /// What is amiss with the ids of one file.
  struct Faults {
    std::optional<std::uint64_t> least_doubled;
    std::int64_t unmatched = 0;
    std::optional<std::uint64_t> least_unmatched;
  };
  const std::array<Faults, 2>& faults() const { return faults_; }

  void compare(const ComparedValues& a, const ComparedValues& b, RecordDifference& difference);

 private:
  template <class T>
  struct Buffers {
    LargeVector<T> stored;   // one request
    LargeVector<T> held;     // all of the first file's values whose home this is
    LargeVector<T> arrived;  // some of the second's
  };

  void match(const ComparedValues& ids_b);
  void find_unmatched(const std::vector<bool>& matched);
  template <class T>
  void compare_as(const ComparedValues& a, const ComparedValues& b, Buffers<T>& buffers,
                  RecordDifference& difference);

  const Communicator* comm_;
  PostOffice office_;
  std::array<std::vector<Route>, 2> routes_;  // of each file's batches
  LargeVector<IdIndex::Number> partners_;     // of the second file's arrivals, among the first's
  std::optional<std::uint64_t> least_matched_;
  std::array<Faults, 2> faults_;
  Buffers<double> buffers_;
};

}  // namespace godwit
