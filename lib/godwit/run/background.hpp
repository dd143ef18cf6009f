#pragma once

#include <cstdint>
#include <future>
#include <memory>
#include <optional>
#include <vector>

#include "godwit/io/file_writer.hpp"
#include "godwit/run/state_file.hpp"

namespace godwit {

/// Writes the files of one step from a copy of the state, while later steps go on. The copy's
/// memory is kept from one step's files to the next, since new pages would take longer than the
/// copy.
class Background {
 public:
  Background(const Problem& problem, const State& state) : problem_(&problem), state_(&state) {}
  Background(const Background&) = delete;
  Background& operator=(const Background&) = delete;
  ~Background();

  /// Collective, once, before any file. Readies the memory for a copy of so many words, and returns
  /// whether there is room. If there is none and `output.background` is on, it throws `InputError`.
  bool prepare(std::int64_t words);

  /// Collective. Whether every rank now has memory for a copy of so many words; without `prepare`,
  /// none has. Earlier files must have been finished.
  bool make_room(std::int64_t words);
  /// Collective, once there is room. Copies the state, and starts to write.
  void start(std::unique_ptr<StateFiles> files, std::vector<FilePlan> plans);

  /// Call it after each step. It never waits.
  void progress();
  /// The writer, from `start` until `finish`.
  const FileWriter* writer() const { return writer_.get(); }
  /// Collective. Waits for the files, and returns this rank's time for them. If one has failed, all
  /// ranks throw `SharedError`.
  WriteTimes finish();

 private:
  bool fits(std::int64_t words) const;
  void release_memory();

  const Problem* problem_;
  const State* state_;
  std::optional<double> spare_bytes_;  // for the state and its copy; none until `prepare`
  HostBuffer memory_{"copy for output"};
  std::int64_t state_words_then_ = 0;  // when that was allocated
  std::future<void> touching_;         // its pages
  std::unique_ptr<StateFiles> files_;
  std::unique_ptr<FileWriter> writer_;
};

/// The words of this rank's particles and fields.
std::int64_t state_words(const State& state);

}  // namespace godwit
