#include "godwit/run/output_folder.hpp"

#include <system_error>
#include <utility>

namespace godwit {
namespace {

File lock_file(const fs::path& dir) {
  std::error_code error;
  fs::create_directories(dir, error);
  if (error) throw std::system_error(error, "cannot write " + dir.string());
  File lock(dir / ".lock", "a");
  if (!lock.try_lock()) throw std::runtime_error("another run is writing to " + dir.string());
  return lock;
}

}  // namespace

OutputFolder::OutputFolder(fs::path dir) : dir_(std::move(dir)), lock_(lock_file(dir_)) {}

fs::path OutputFolder::aside(const fs::path& name) {
  for (int number = 1; !previous_; ++number) {
    const fs::path candidate = dir_ / ("previous-" + std::to_string(number));
    if (!fs::exists(candidate)) previous_ = candidate;
  }
  fs::create_directories((*previous_ / name).parent_path());
  return *previous_ / name;
}

void OutputFolder::set_aside(const fs::path& name) {
  if (fs::exists(fs::symlink_status(dir_ / name))) fs::rename(dir_ / name, aside(name));
}

void OutputFolder::make_way(std::int64_t first_step, const std::optional<fs::path>& checkpoint) {
  first_step_ = first_step;
  if (checkpoint) {
    const fs::path folder = fs::absolute(*checkpoint).lexically_normal().parent_path();
    std::error_code not_there;
    if (folder.filename() == checkpoints_name) history_ = folder.parent_path();
    if (fs::equivalent(folder, dir_ / checkpoints_name, not_there)) history_ = dir_;
  }
  if (history_ != dir_) {
    // Checkpoints first: after a kill on the way, none is left without the files that go with it.
    for (const char* name :
         {checkpoints_name, snapshots_name, tracks_name, diagnostics_name, report_name}) {
      set_aside(name);
    }
    return;
  }
  for (const char* folder : {checkpoints_name, snapshots_name}) {
    for (const auto& [step, path] : step_files(dir_ / folder)) {
      if (step > first_step) set_aside(folder / path.filename());
    }
  }
  set_aside(report_name);
}

StepTable OutputFolder::table(const char* name, const std::string& header) {
  return {dir_ / name, header, history_ ? *history_ / name : fs::path(), first_step_,
          [&] { fs::copy_file(dir_ / name, aside(name)); }};
}

void OutputFolder::write_report(const std::string& text) const {
  const fs::path path = dir_ / report_name;
  File file(partial_path(path), "w");
  file.write(text);
  file.flush();
  publish(path);
}

void OutputFolder::prune_checkpoints(std::int64_t keep) const {
  auto files = step_files(dir_ / checkpoints_name);
  for (; std::ssize(files) > keep; files.erase(files.begin())) fs::remove(files.begin()->second);
}

}  // namespace godwit
