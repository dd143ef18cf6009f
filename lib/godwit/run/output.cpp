#include "godwit/run/output.hpp"

#include <fmt/format.h>

#include "godwit/comm/errors.hpp"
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
    : simulation_(&simulation), problem_(&simulation.problem()), state_(&simulation.state()) {
  naming<InputError>(problem_->locate("output.dir"), [&] {
    on_first_rank<InputError>([&] {
      const OutputFolder& folder = folder_.emplace(problem_->output.dir);
      const auto& input = problem_->particle_file;
      if (input && (folder.holds(input->path(), snapshots_name) ||
                    folder.holds(input->path(), checkpoints_name))) {
        throw InputError("holds particles.file, which the run would move aside; choose another");
      }
    });
  });
}

void Output::begin(const std::optional<fs::path>& checkpoint) {
  const OutputSettings& settings = problem_->output;
  first_step_ = state_->step;
  if (!settings.track.empty()) {
    if (state_->species.empty()) {
      throw InputError(problem_->locate("output.track") + ": there are no particles");
    }
    tracks_.emplace(*state_, settings.track, problem_->model->dt());
    if (const auto id = tracks_->first_missing()) {
      const std::string fault =
          fmt::format("{}: no particle has the id {}", problem_->locate("output.track"), *id);
      if (!checkpoint) throw InputError(fault);
      if (folder_) fmt::print("{} now; it may have been absorbed\n", fault);
    }
  }

  int snapshots = 0;
  on_first_rank<SharedError>([&] {
    OutputFolder& folder = folder_.value();
    folder.make_way(first_step_, checkpoint);
    std::string header = "step,time,particles,absorbed";
    for (const std::string& name : simulation_->diagnostics().quantity_names())
      header += ',' + name;
    diagnostics_.emplace(folder.table(diagnostics_name, header));
    if (tracks_) track_table_.emplace(folder.table(tracks_name, tracks_->header()));
    index_.emplace(settings.dir / snapshots_name);
    snapshots = static_cast<int>(step_files(settings.dir / snapshots_name).size());
    if (const auto& previous = folder.previous()) {
      fmt::print("An earlier run's files were moved to {}\n", previous->string());
    }
  });

  sample_tracks();
  // A restart in place finds the snapshot of its first step there, if that step was due one.
  MPI_Bcast(&snapshots, 1, MPI_INT, 0, state_->comm.get());
  if (settings.snapshot_every > 0 && snapshots == 0) snapshot();
  if (!checkpoint && first_step_ == problem_->steps && checkpoint_due()) this->checkpoint();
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

// The checkpoint comes last, so that a restart from it finds all the other files of its step.
void Output::write() {
  sample_tracks();
  if (snapshot_due()) snapshot();
  if (checkpoint_due()) checkpoint();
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

void Output::sync_tables() {
  on_first_rank<SharedError>([&] {
    if (diagnostics_) diagnostics_->sync();
    if (track_table_) track_table_->sync();
  });
}

void Output::snapshot() {
  const fs::path path = problem_->output.dir / snapshots_name / step_file_name(state_->step);
  times_.snapshots += write_snapshot(path, *problem_, *state_);
  on_first_rank<SharedError>([&] { index_.value().add(path); });
}

void Output::checkpoint() {
  const Stopwatch watch;
  sync_tables();
  const fs::path path = problem_->output.dir / checkpoints_name / step_file_name(state_->step);
  times_.checkpoints += write_checkpoint(path, *problem_, *state_);
  on_first_rank<SharedError>([&] { folder_.value().prune_checkpoints(problem_->output.keep); });
  last_checkpoint_seconds_ = watch.seconds();
}

double Output::checkpoint_seconds() const {
  if (last_checkpoint_seconds_) return *last_checkpoint_seconds_;
  // Until one has been timed: a slow disk for each rank, up to what a large file system gives.
  constexpr double bytes_per_second = 50e6;
  constexpr double most_disks = 100;
  double words = 0;
  for (const Particles& particles : state_->species) {
    words += static_cast<double>(particles.size()) * particles.columns().count;
  }
  for (const Field<double>& field : state_->fields) {
    words += static_cast<double>(field.view().values.size());
  }
  return words * sizeof(double) / bytes_per_second *
         std::max(1.0, state_->comm.size() / most_disks);
}

History Output::history() {
  if (problem_->model->schema().figures.empty()) return {};
  sync_tables();
  History columns;
  on_first_rank<SharedError>([&] {
    columns = read_columns(problem_->output.dir / diagnostics_name);
    if (columns["step"].empty() || columns["step"].front() != 0) columns.clear();
  });
  return columns;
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
  sync_tables();
  if (problem_->output.timeline_steps > 0) write_text(timeline_name, timeline_part(*state_));
  if (problem_->output.traffic) write_text(traffic_name, traffic_part(*state_));
  write_text(report_name, text);
}

}  // namespace godwit
