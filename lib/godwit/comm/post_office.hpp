#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "godwit/comm/id_index.hpp"
#include "godwit/comm/relay.hpp"

namespace godwit {

/// Matches two lists of ids that lie on any ranks, in any order: a rendezvous. Each id has a home
/// rank, by a hash that keeps the homes even however ids cluster. The ids of one list are posted to
/// their homes, which number them as they arrive; those of the other are then looked for there.
/// Only ids are kept. Values follow on the same routes, through `relay`.
///
/// Every call but the accessors is collective; a rank may have no ids.
class PostOffice {
 public:
  /// For about so many ids from all ranks together.
  PostOffice(const Communicator& comm, std::int64_t expected);

  /// It may be called many times.
  Route post(std::span<const std::uint64_t> ids);
  /// Ends the posting. Returns the least id that was posted more than once.
  std::optional<std::uint64_t> close();

  /// Takes ids to their homes, where `asked` and `numbers` then have an entry for each arrival.
  Route ask(std::span<const std::uint64_t> ids);
  std::span<const std::uint64_t> asked() const { return asked_; }
  /// Their places in `posted`, or `IdIndex::unknown`.
  std::span<const IdIndex::Number> numbers() const { return numbers_; }
  /// Ends the asking, and frees all but `posted`.
  void stop_asking();

  /// The ids whose home this is, in the order of their arrival.
  std::span<const std::uint64_t> posted() const { return posted_; }
  /// How many it expects to hold at most.
  std::size_t room() const { return posted_.capacity(); }
  const IdIndex& index() const { return index_.value(); }
  Relay& relay() { return relay_; }

 private:
  Route route_home(std::span<const std::uint64_t> ids);

  Relay relay_;
  int group_bits_;
  LargeVector<int> homes_;
  LargeVector<std::uint64_t> posted_;
  std::optional<IdIndex> index_;
  LargeVector<std::uint64_t> asked_;
  LargeVector<IdIndex::Number> numbers_;
};

}  // namespace godwit
