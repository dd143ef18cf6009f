// One HDF5 file that all ranks write. Only the first rank calls HDF5, to lay the file out. The
// others never read its structure: they write raw bytes at the offsets that it has found.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "godwit/io/files.hpp"
#include "godwit/io/hdf5.hpp"

namespace godwit {

/// Consecutive values of a dataset of 8-byte values, which are written in one request.
struct Piece {
  std::string_view dataset;
  std::int64_t first;
  std::span<const double> values;  // their bits
};
using PieceSink = std::function<void(const Piece&)>;

struct WriteTimes {
  WriteTimes& operator+=(const WriteTimes& more) {
    writing += more.writing;
    verifying += more.verifying;
    return *this;
  }
  double total() const { return writing + verifying; }

  double writing = 0;
  double verifying = 0;
};

/// What a file is to hold. The functions are called in their order here, and those that are marked
/// as optional may be empty.
struct FilePlan {
  fs::path path;
  std::vector<std::string> datasets{};  // that pieces go to; the same list on all ranks
  std::int64_t data_bytes = 0;          // of those
  std::int64_t structure_bytes = 0;     // a bound on the rest

  /// Optional. This rank's term of a sum modulo 2^64, which `lay_out` is given.
  std::function<std::uint64_t()> digest_term{};
  /// Optional, and on the first rank only.
  std::function<void()> before{};
  /// On the first rank only. Creates the file's structure, with contiguous datasets.
  std::function<void(hid_t file, std::uint64_t digest)> lay_out{};
  /// Hands over this rank's pieces.
  std::function<void(const PieceSink&)> pieces{};
  /// Optional, and on the first rank only, once the file has its name.
  std::function<void(const WriteTimes&)> after{};
};

/// One rank's work on a file. It does not communicate; `FileWriter` keeps the ranks in step.
class SharedFile {
 public:
  explicit SharedFile(FilePlan plan) : plan_(std::move(plan)) {}

  const FilePlan& plan() const { return plan_; }
  /// The length of the list that `create` fills: a number that names the partial file, then the
  /// offset of each dataset.
  std::size_t layout_words() const { return 1 + plan_.datasets.size(); }

  /// On the first rank. Reserves the disk space, and lays the file out under a temporary name.
  void create(std::uint64_t digest, std::span<std::uint64_t> layout);
  void set_layout(std::span<const std::uint64_t> layout);

  /// It keeps only a checksum of the values.
  void write(const Piece& piece);
  /// Returns when this rank's pieces are on the disk.
  void sync();
  /// Reads this rank's pieces back. Call it when all ranks have synced, so that it also finds what
  /// another's write has spoilt.
  void verify() const;

  /// On the first rank. Gives the file its name.
  void publish() const;
  /// Removes the partial file, if there is one.
  void discard() const noexcept;

 private:
  struct Written {
    std::size_t dataset;
    std::int64_t offset;
    std::size_t size;
    std::uint64_t checksum;
  };

  void name_partial(std::uint64_t number);
  File open(const char* mode) const;

  FilePlan plan_;
  fs::path partial_;
  std::vector<std::uint64_t> offsets_;
  std::optional<File> file_;  // from the first piece until `sync`
  std::vector<Written> written_;
};

}  // namespace godwit
