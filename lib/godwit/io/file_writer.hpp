#pragma once

#include <cstdint>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "godwit/comm/communicator.hpp"
#include "godwit/io/shared_file.hpp"

namespace godwit {

/// Takes some files through the stages of a write, so that each gets its name only if it is whole.
/// After each stage a nonblocking sum tells the ranks that all are through, and whether any has
/// failed. `progress` has a thread do each stage, and `finish` does the remaining ones itself.
/// Only the caller's thread calls MPI, so the plans' functions may do so only if `progress` is
/// never called.
class FileWriter {
 public:
  /// Collective. The files get their names in this order.
  FileWriter(const Communicator& comm, std::vector<FilePlan> plans);
  FileWriter(const FileWriter&) = delete;
  FileWriter& operator=(const FileWriter&) = delete;
  ~FileWriter();

  /// Before the first stage. No piece is asked for until these requests are complete.
  void await(std::vector<MPI_Request> requests) { requests_ = std::move(requests); }

  /// Goes on as far as it can without waiting. Ranks may call it at any time, and need not all do.
  void progress() { advance(/*wait=*/false); }
  /// Whether this rank has learnt that the files have their names, or that a rank has failed.
  bool done() const { return stage_ == Stage::done; }
  bool failed() const { return failed_; }

  /// Collective. If anything has failed on any rank, all throw `SharedError`, and no partial file
  /// is left.
  void finish();

  /// Once it is done: the time that the slowest rank has worked in each stage, or that this rank
  /// has worked and waited in `finish`, if that is longer.
  const WriteTimes& times() const { return times_; }

 private:
  enum class Stage : std::uint8_t { hash, create, write, verify, publish, done };

  void advance(bool wait);
  void start_sums();
  /// This rank's part of the current stage.
  void work();
  void work_on(SharedFile& file, std::span<std::uint64_t> terms,
               std::span<const std::uint64_t> sums);
  /// Unless this rank has failed already, calls `step` and keeps its error for `finish`.
  void attempt(const SharedFile* unwritten, const std::function<void()>& step);
  double& stage_seconds() { return stage_ == Stage::verify ? times_.verifying : times_.writing; }

  Communicator comm_;
  std::vector<SharedFile> files_;
  Stage stage_ = Stage::create;
  bool summing_ = false;
  bool failed_ = false;
  /// For each file a digest and a layout, and last the number of ranks that have failed: this
  /// rank's terms in the current stage, and the sums of the stages before.
  std::vector<std::uint64_t> terms_;
  std::vector<std::uint64_t> sums_;
  /// The seconds of work in the current stage. MPI may outlive this object in writing the second.
  double worked_ = 0;
  std::unique_ptr<double> slowest_ = std::make_unique<double>();
  std::vector<MPI_Request> requests_;
  std::optional<std::string> error_;
  WriteTimes times_;
  std::future<void> task_;
};

}  // namespace godwit
