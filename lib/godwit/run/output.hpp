#pragma once

#include <optional>
#include <string>

#include "godwit/io/shared_file.hpp"
#include "godwit/io/xdmf.hpp"
#include "godwit/run/output_folder.hpp"
#include "godwit/run/simulation.hpp"
#include "godwit/run/tracks.hpp"

namespace godwit {

/// The seconds that a run has spent outside its steps, on the first rank.
struct FileTimes {
  double start = 0;  // setting up step 0, or restarting
  WriteTimes snapshots;
  WriteTimes checkpoints;
  double tracks = 0;
};

/// Everything that a run writes, and when. Every call is collective, except `record`.
class Output {
 public:
  /// Takes the folder, or throws `InputError`.
  explicit Output(Simulation& simulation);

  /// Once the state is set up, perhaps from a checkpoint: makes way, and writes the first step.
  void begin(const std::optional<fs::path>& checkpoint);

  /// Adds a summary's row to `diagnostics.csv`, if it has one.
  void record(const Summary& summary);

  /// Whether `write` will have more to do at this step than to sample the tracks.
  bool files_due() const { return snapshot_due() || checkpoint_due(); }

  /// Writes what is due at the state's step. If files are, its summary must have been recorded.
  void write();

  /// On the first rank, the rows so far, if the model has figures and they go back to step 0.
  History history();
  /// With the timeline and the traffic, if they are wanted. Only the first rank has any text.
  void write_report(const std::string& text);

  const FileTimes& times() const { return times_; }
  /// How long the next checkpoint should take.
  double checkpoint_seconds() const;

 private:
  /// Runs `work` on the first rank. If that fails, all throw.
  template <class Error>
  void on_first_rank(const std::function<void()>& work) const;

  bool snapshot_due() const;
  bool checkpoint_due() const;
  void sample_tracks();
  void sync_tables();
  /// Writes a file from every rank's part of it.
  void write_text(const char* name, const std::string& part) const;
  void snapshot();
  void checkpoint();

  const Simulation* simulation_;
  const Problem* problem_;
  const State* state_;
  std::int64_t first_step_ = 0;
  std::optional<Tracks> tracks_;
  FileTimes times_;
  std::optional<double> last_checkpoint_seconds_;

  // On the first rank only.
  std::optional<OutputFolder> folder_;
  std::optional<StepTable> diagnostics_;
  std::optional<StepTable> track_table_;
  std::optional<XdmfIndex> index_;
};

}  // namespace godwit
