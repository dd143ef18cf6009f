#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "godwit/comm/large_vector.hpp"

namespace godwit {

/// Finds ids in a list. Ids that lie close together index a table directly, and others are hashed.
/// Either way the table takes 4 to 12 bytes for each.
class IdIndex {
 public:
  /// An id's place in the list.
  using Number = std::uint32_t;
  static constexpr Number unknown = ~Number{0};

  /// The list must outlive the index. No two different ids, of those in it and those that are
  /// looked for, may differ only in their `spare_bits` lowest bits.
  IdIndex(std::span<const std::uint64_t> ids, int spare_bits);

  /// The least id that is in the list more than once. Its first place is the one that is found.
  std::optional<std::uint64_t> least_doubled() const { return doubled_; }

  void find(std::span<const std::uint64_t> ids, std::span<Number> numbers) const;

 private:
  template <bool Direct, class Visit>
  void for_each_slot(std::span<const std::uint64_t> ids, const Visit& visit) const;

  std::span<const std::uint64_t> ids_;
  int spare_bits_;
  bool direct_ = false;
  std::uint64_t least_key_ = 0;
  LargeVector<Number> slots_;
  std::optional<std::uint64_t> doubled_;
};

}  // namespace godwit
