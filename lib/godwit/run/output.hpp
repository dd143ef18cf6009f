#pragma once

#include <optional>
#include <string>

#include "godwit/io/xdmf.hpp"
#include "godwit/run/background.hpp"
#include "godwit/run/output_folder.hpp"
#include "godwit/run/simulation.hpp"
#include "godwit/run/stop.hpp"
#include "godwit/run/totals.hpp"
#include "godwit/run/tracks.hpp"

namespace godwit {

/// Everything that a run writes, and when. Every call is collective, except `record`.
class Output {
 public:
  /// Locks the output folder and checks that every node can write to it, or throws `InputError`.
  explicit Output(Simulation& simulation);

  /// What `--restart latest` stands for: itself, or the checkpoint elsewhere that the folder's run
  /// started from, while the run has none of its own.
  std::string latest();
  /// Whether the folder has a file for that step in `snapshots` or `checkpoints`.
  bool has_file(const char* subfolder, std::int64_t step) const;
  /// Whether the folder's run started from the same `particles.file`, or likewise from none.
  bool same_particle_file();

  /// Once the state is set up, perhaps from a checkpoint: moves an earlier run's files aside, and
  /// writes the first step. The timer must last as long as this object is used.
  void begin(const std::optional<fs::path>& checkpoint, double start_seconds,
             const StepTimer& timer);

  /// Adds a summary's row to `diagnostics.csv`, if it has one.
  void record(const Summary& summary);

  /// Whether `write` will have more to do at this step than to sample the tracks.
  bool files_due() const { return snapshot_due() || checkpoint_due(); }

  /// Writes what is due at the state's step, or starts to. If files are, its summary must have been
  /// recorded. In other steps it waits for no rank and no disk.
  void write();
  /// Whether this rank has learnt that a write in the background has failed. The run should then
  /// stop, for `finish_files` to say why. This call is not collective.
  bool failed() const { return background_.writer() != nullptr && background_.writer()->failed(); }
  /// Waits for the files in the background. If one has failed, all ranks throw `SharedError`.
  void finish_files();

  /// Writes `report.yaml` from the first rank's `text`, and the timeline and traffic if wanted.
  void write_report(const std::string& text);

  /// On the first rank, the totals of the run's earlier jobs and of this one so far.
  Totals totals() const;
  /// The time that the next checkpoint should take. This call is not collective.
  CheckpointTime checkpoint_time() const;

 private:
  /// Runs `work` on the first rank. If that fails, all throw.
  template <class Error>
  void on_first_rank(const std::function<void()>& work) const;

  bool snapshot_due() const;
  bool checkpoint_due() const;
  void sample_tracks();
  /// On the first rank: makes sure that the folder is there and is this run's, and syncs the
  /// tables.
  void sync_folder();
  void inherit_job_record();
  /// Writes a file from every rank's part of it.
  void write_text(const char* name, const std::string& part) const;
  fs::path path_in(const char* subfolder) const;
  void prepare_background();
  FilePlan plan_snapshot(StateFiles& files);
  FilePlan plan_checkpoint(StateFiles& files);
  void write_files(bool snapshot, bool checkpoint);

  Simulation* simulation_;
  const Problem* problem_;
  const State* state_;
  std::int64_t first_step_ = 0;
  std::optional<Tracks> tracks_;
  FileTimes times_;
  const StepTimer* timer_ = nullptr;
  std::optional<CheckpointTime> checkpoint_time_;  // none until a job of the run has tried one

  bool checkpoint_in_background_ = false;

  // On the first rank only. While files are in the background, the folder and the index are their
  // thread's.
  std::optional<OutputFolder> folder_;
  Totals earlier_jobs_;
  std::optional<StepTable> diagnostics_;
  std::optional<StepTable> track_table_;
  std::optional<XdmfIndex> index_;

  Background background_;  // last, so that its thread ends first
};

}  // namespace godwit
