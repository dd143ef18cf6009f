#include "godwit/run/output_folder.hpp"

#include <algorithm>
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

// The folder itself stays, since it may be a link or have been prepared for a parallel file system.
void OutputFolder::set_aside_from(const char* folder,
                                  const std::function<bool(const fs::path&)>& goes) {
  if (!fs::exists(dir_ / folder)) return;
  remove_partials(dir_ / folder);
  std::vector<fs::path> names;
  for (const fs::directory_entry& entry : fs::directory_iterator(dir_ / folder)) {
    if (!entry.is_directory() && goes(entry.path())) names.push_back(entry.path().filename());
  }
  std::sort(names.begin(), names.end());  // After a kill on the way, the newest is still there.
  for (const fs::path& name : names) {
    fs::path target = aside(folder / name);
    if (fs::is_symlink(dir_ / folder)) {  // It may lead to another file system.
      target = dir_ / folder / previous_.value().filename() / name;
      fs::create_directories(target.parent_path());
      if (fs::exists(target)) throw std::runtime_error(target.string() + " is in the way");
    }
    fs::rename(dir_ / folder / name, target);
  }
}

void OutputFolder::make_way(std::int64_t first_step, const std::optional<fs::path>& checkpoint) {
  first_step_ = first_step;
  if (checkpoint) {
    const fs::path folder = fs::absolute(*checkpoint).lexically_normal().parent_path();
    if (folder.filename() == checkpoints_name) history_ = folder.parent_path();
    if (holds(*checkpoint, checkpoints_name)) history_ = dir_;
  }
  // Checkpoints first: after a kill on the way, none is left without the files that go with it.
  for (const char* folder : {checkpoints_name, snapshots_name}) {
    set_aside_from(folder, [&](const fs::path& file) {
      return history_ != dir_ || step_of(file).value_or(0) > first_step;
    });
  }
  if (history_ != dir_) {
    set_aside(tracks_name);
    set_aside(diagnostics_name);
  }
  for (const char* name : {timeline_name, traffic_name, report_name}) set_aside(name);
}

bool OutputFolder::holds(const fs::path& file, const char* folder) const {
  // Either end of a link counts.
  std::error_code not_there;
  return fs::equivalent(fs::absolute(file).parent_path(), dir_ / folder, not_there) ||
         fs::equivalent(fs::canonical(file).parent_path(), dir_ / folder, not_there);
}

StepTable OutputFolder::table(const char* name, const std::string& header) {
  return {dir_ / name, header, history_ ? *history_ / name : fs::path(), first_step_,
          [&] { fs::copy_file(dir_ / name, aside(name)); }};
}

void OutputFolder::prune_checkpoints(std::int64_t keep) const {
  auto files = step_files(dir_ / checkpoints_name);
  for (; std::ssize(files) > keep; files.erase(files.begin())) fs::remove(files.begin()->second);
}

}  // namespace godwit
