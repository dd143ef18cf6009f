#include "godwit/run/output.hpp"

#include <fmt/format.h>

#include <limits>

#include "godwit/comm/errors.hpp"
#include "godwit/io/shared_folder.hpp"
#include "godwit/run/checkpoint.hpp"
#include "godwit/run/profile.hpp"

namespace godwit {

template <class Error>
void Output::on_first_rank(const std::function<void()>& work) const {
  state_->comm.agree<Error>([&] {
    if (state_->comm.rank() == 0) work();
  });
}

Output::Output(Simulation& simulation)
    : simulation_(&simulation),
      problem_(&simulation.problem()),
      state_(&simulation.state()),
      background_(*problem_, *state_) {
  naming<InputError>(problem_->locate("output.dir"), [&] {
    on_first_rank<InputError>([&] {
      const OutputFolder& folder = folder_.emplace(problem_->output);
      for (const fs::path& input : problem_->input_files) {
        if (!folder.holds(input, snapshots_name) && !folder.holds(input, checkpoints_name))
          continue;
        const auto& particles = problem_->particle_file;
        throw InputError(
            "holds " +
            (particles && particles->path() == input ? "particles.file" : input.string()) +
            ", which the run would move aside; choose another");
      }
    });
    require_shared_folders(state_->comm, output_places(problem_->output));
  });
}

std::string Output::latest() {
  std::string choice = "latest";
  on_first_rank<InputError>([&] {
    const std::string& origin = folder_.value().record().origin;
    if (!origin.empty() && step_files(problem_->output.dir / checkpoints_name).empty()) {
      choice = origin;
    }
  });
  return state_->comm.broadcast(choice);
}

bool Output::has_file(const char* subfolder, std::int64_t step) const {
  std::error_code not_there;
  const bool found =
      folder_ && fs::exists(problem_->output.dir / subfolder / step_file_name(step), not_there);
  return state_->comm.max(found ? 1.0 : 0.0) > 0;
}

bool Output::same_particle_file() {
  const bool same = folder_ && folder_->record().particle_file == fingerprint(*problem_);
  return state_->comm.max(same ? 1.0 : 0.0) > 0;
}

void Output::inherit_job_record() {
  double seconds = -1;
  bool cut_short = false;
  on_first_rank<SharedError>([&] {
    JobRecord& record = folder_.value().record();
    earlier_jobs_ = record.totals_at(first_step_);
    seconds = record.checkpoint_seconds.value_or(-1);
    cut_short = record.stopping;
    record.particle_file = fingerprint(*problem_);
    folder_.value().save_record();
  });
  seconds = state_->comm.max(seconds);
  if (seconds >= 0) checkpoint_time_ = {seconds, /*measured=*/true};
  if (state_->comm.max(cut_short ? 1.0 : 0.0) > 0) {
    checkpoint_time_ = {std::numeric_limits<double>::infinity(), /*measured=*/false};
  }
}

void Output::begin(const std::optional<fs::path>& checkpoint, double start_seconds,
                   const StepTimer& timer) {
  const OutputSettings& settings = problem_->output;
  first_step_ = state_->step;
  times_.start = start_seconds;
  timer_ = &timer;
  if (!settings.track.empty()) {
    if (state_->species.empty()) {
      throw InputError(problem_->locate("output.track") + ": there are no particles");
    }
    tracks_.emplace(*state_, settings.track, problem_->model->dt());
    if (const auto id = tracks_->first_missing()) {
      const std::string fault =
          fmt::format("{}: no particle has the id {}", problem_->locate("output.track"), *id);
      if (!checkpoint) throw InputError(fault);
      if (folder_) say(fault + " now; it may have been absorbed\n");
    }
  }

  prepare_background();

  int snapshots = 0;
  on_first_rank<SharedError>([&] {
    OutputFolder& folder = folder_.value();
    folder.move_aside_earlier_run(first_step_, checkpoint);
    std::string header = "step,time,particles,absorbed";
    for (const std::string& name : simulation_->diagnostics().quantity_names())
      header += ',' + name;
    diagnostics_.emplace(folder.table(diagnostics_name, header));
    if (tracks_) {
      track_table_.emplace(folder.table(tracks_name, tracks_->header()));
    } else {
      folder.trim_table(tracks_name);
    }
    index_.emplace(settings.dir / snapshots_name);
    snapshots = static_cast<int>(step_files(settings.dir / snapshots_name).size());
    if (const auto& previous = folder.previous()) {
      say(fmt::format("An earlier run's files were moved to {}\n", previous->string()));
    }
  });
  inherit_job_record();

  sample_tracks();
  // A restart in place finds the snapshot of its first step there, if that step was due one.
  MPI_Bcast(&snapshots, 1, MPI_INT, 0, state_->comm.get());
  write_files(settings.snapshot_every > 0 && snapshots == 0,
              !checkpoint && first_step_ == problem_->steps && checkpoint_due());
}

// The files of a job's last step have no steps to overlap with, and need no copy.
void Output::prepare_background() {
  const OutputSettings& settings = problem_->output;
  const auto due_before_the_end = [&](std::int64_t every) {
    return every > 0 && (first_step_ / every + 1) * every < problem_->steps;
  };
  const bool snapshots = settings.snapshot_every > 0 && first_step_ < problem_->steps;
  const bool checkpoints = due_before_the_end(settings.checkpoint_every);
  if (settings.background == BackgroundOutput::off || !(snapshots || checkpoints)) return;
  StateFiles files(*problem_, *state_);
  if (snapshots) files.plan({}, settings.selection);
  if (checkpoints) files.plan({}, {});
  if (!background_.prepare(files.copy_words()) && folder_) {
    say("Memory has no room for a copy of the state, so steps wait while files are written\n");
  }
}

void Output::record(const Summary& summary) {
  if (!diagnostics_ || !summary.measured) return;
  // A restart adds no row that the unbroken run would not have, unless the table would be empty.
  if (summary.step == first_step_ && !diagnostics_->empty() &&
      !problem_->due(summary.step, problem_->output.diagnostics_every)) {
    return;
  }
  diagnostics_->add_row(summary.values, summary.step, summary.time, summary.particles,
                        summary.absorbed);
}

bool Output::snapshot_due() const {
  const std::int64_t every = problem_->output.snapshot_every;
  return every > 0 && problem_->due(state_->step, every);
}

bool Output::checkpoint_due() const {
  const std::int64_t every = problem_->output.checkpoint_every;
  return simulation_->stopped() || (every > 0 && problem_->due(state_->step, every));
}

void Output::write() {
  sample_tracks();
  background_.progress();
  if (checkpoint_in_background_ && background_.writer()->done()) {
    checkpoint_time_ = {background_.writer()->times().total(), /*measured=*/true};
  }
  write_files(snapshot_due(), checkpoint_due());
}

void Output::sample_tracks() {
  if (!tracks_) return;
  const Stopwatch watch;
  if (problem_->due(state_->step, problem_->output.track_every)) tracks_->sample();
  if (tracks_->full() || checkpoint_due() || simulation_->done()) {
    tracks_->deliver(track_table_ ? &*track_table_ : nullptr);
  }
  times_.tracks += watch.seconds();
}

void Output::sync_folder() {
  folder_.value().reclaim();
  if (diagnostics_) diagnostics_->sync();
  if (track_table_) track_table_->sync();
}

fs::path Output::path_in(const char* subfolder) const {
  return problem_->output.dir / subfolder / step_file_name(state_->step);
}

FilePlan Output::plan_snapshot(StateFiles& files) {
  FilePlan plan = files.plan(path_in(snapshots_name), problem_->output.selection);
  plan.before = [this] { folder_.value().reclaim(); };
  plan.after = [this, path = plan.path](const WriteTimes&) { index_.value().add(path); };
  return plan;
}

FilePlan Output::plan_checkpoint(StateFiles& files) {
  const std::int64_t step = state_->step;
  FilePlan plan = godwit::plan_checkpoint(path_in(checkpoints_name), files);
  // The record is saved first too, so that a kill leaves no checkpoint without its totals.
  plan.before = [this, step, so_far = totals(), stopping = simulation_->stopped()] {
    sync_folder();
    OutputFolder& folder = folder_.value();
    folder.record().totals[step] = so_far;
    folder.record().stopping |= stopping;
    folder.save_record();
  };
  plan.after = [this, step](const WriteTimes& times) {
    OutputFolder& folder = folder_.value();
    folder.reclaim();
    if (!checkpoint_in_background_) folder.record().totals[step].files.checkpoints += times;
    folder.prune_checkpoints(step);
    folder.record().checkpoint_seconds = times.total();
    folder.record().stopping = false;
    folder.save_record();
  };
  return plan;
}

// The checkpoint comes last, so that a restart from it finds all the other files of its step.
void Output::write_files(bool snapshot, bool checkpoint) {
  if (!snapshot && !checkpoint) return;
  finish_files();
  const Stopwatch watch;
  auto files = std::make_unique<StateFiles>(*problem_, *state_);
  std::vector<FilePlan> plans;
  if (snapshot) plans.push_back(plan_snapshot(*files));
  if (checkpoint) plans.push_back(plan_checkpoint(*files));
  if (!simulation_->done() && background_.make_room(files->copy_words())) {
    checkpoint_in_background_ = checkpoint;
    background_.start(std::move(files), std::move(plans));
    times_.copying += watch.seconds();
    return;
  }
  if (snapshot) times_.snapshots.writing += watch.seconds();
  const auto write_now = [&](FilePlan& plan) {
    FileWriter writer(state_->comm, {std::move(plan)});
    writer.finish();
    return writer.times();
  };
  if (snapshot) times_.snapshots += write_now(plans.front());
  if (checkpoint) {
    const WriteTimes times = write_now(plans.back());
    times_.checkpoints += times;
    checkpoint_time_ = {times.total(), /*measured=*/true};
  }
}

void Output::finish_files() {
  if (background_.writer() == nullptr) return;
  const Stopwatch watch;
  const WriteTimes times = background_.finish();
  if (checkpoint_in_background_) checkpoint_time_ = {times.total(), /*measured=*/true};
  (checkpoint_in_background_ ? times_.checkpoints : times_.snapshots).writing += watch.seconds();
  checkpoint_in_background_ = false;
}

Totals Output::totals() const {
  Totals all = earlier_jobs_;
  all += Totals::measure(*simulation_, *timer_, times_);
  return all;
}

CheckpointTime Output::checkpoint_time() const {
  // A stop first waits for the files that are in the background.
  const double files = background_.writer() != nullptr && !background_.writer()->done() ? 2 : 1;
  if (checkpoint_time_) return {files * checkpoint_time_->seconds, checkpoint_time_->measured};
  // Until one has been timed: a slow disk for each rank, up to what a large file system gives.
  constexpr double bytes_per_second = 50e6;
  constexpr double most_disks = 100;
  const auto bytes = static_cast<double>(state_words(*state_) * word_bytes);
  const double crowding = std::max(1.0, state_->comm.size() / most_disks);
  return {files * bytes / bytes_per_second * crowding, /*measured=*/false};
}

void Output::write_text(const char* name, const std::string& part) const {
  const fs::path path = problem_->output.dir / name;
  state_->comm.agree<SharedError>([&] {
    std::optional<File> file;
    state_->comm.funnel(part, [&](const std::string& text) {
      if (!file) file.emplace(partial_path(path), "w");
      file->write(text);
    });
    if (!file) return;
    file->flush();
    publish(partial_path(path), path);
  });
}

void Output::write_report(const std::string& text) {
  on_first_rank<SharedError>([&] { sync_folder(); });
  if (problem_->output.timeline_steps > 0) write_text(timeline_name, timeline_part(*state_));
  if (problem_->output.traffic) write_text(traffic_name, traffic_part(*state_));
  on_first_rank<SharedError>([&] { replace_file(problem_->output.dir / report_name, text); });
}

}  // namespace godwit
