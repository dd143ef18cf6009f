#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <vector>

#include "godwit/comm/communicator.hpp"
#include "godwit/particles/particles.hpp"

namespace godwit {

/// Host memory that kernels can write to.
using HostBuffer = Buffer<double, PinnedSpace>;

/// The particles of one species that this rank writes to files: first as they lie in their store,
/// and after `copy_to` as a copy on the host, which any thread may read.
class ParticleCopy {
 public:
  /// Collective. It takes one particle in about `stride`.
  ParticleCopy(const Communicator& comm, const Particles& particles, std::uint64_t stride);

  std::int64_t total() const { return total_; }
  /// Of each rank. Only the first has them.
  const std::vector<std::uint64_t>& counts() const { return counts_; }

  /// Adds a column to those that are copied.
  void want(int column) { copies_[column]; }
  std::int64_t copy_words() const { return size_ * std::ssize(copies_); }
  /// It uses the first `copy_words` of the memory of a `HostBuffer`.
  void copy_to(std::span<double> memory);

  /// Calls `visit(index in the file, count)` for each of this rank's few pieces of a record.
  void for_each_piece(const std::function<void(std::int64_t, std::int64_t)>& visit) const;
  /// The values of such a piece, until `staging` is next used. A copy does not need that buffer.
  std::span<const double> values(int column, std::int64_t first, std::int64_t count,
                                 HostBuffer& staging) const;

  /// This rank's term of the digest, from a copy of all columns.
  std::uint64_t digest_term(std::uint64_t salt) const;

 private:
  void download(int column, std::int64_t first, std::span<double> to) const;

  Columns store_;
  Buffer<std::int64_t> indices_{"sampled particles"};  // none if all are written
  std::int64_t size_;
  std::int64_t offset_ = 0;
  std::int64_t total_;
  std::vector<std::uint64_t> counts_;
  std::map<int, std::span<double>> copies_;  // by column
  bool copied_ = false;
};

}  // namespace godwit
