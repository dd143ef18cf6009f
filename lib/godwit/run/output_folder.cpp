#include "godwit/run/output_folder.hpp"

#include <fmt/format.h>
#include <sys/file.h>

#include <array>
#include <cerrno>
#include <system_error>
#include <utility>

namespace godwit {
namespace {

namespace fs = std::filesystem;

constexpr const char* report_name = "report.yaml";
constexpr const char* diagnostics_name = "diagnostics.csv";
constexpr std::array run_files{report_name, diagnostics_name};

[[noreturn]] void throw_cannot_write(const fs::path& path, int error = errno) {
  throw std::system_error(error, std::generic_category(), "cannot write " + path.string());
}

void write(std::FILE* file, const fs::path& path, std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), file) != text.size()) throw_cannot_write(path);
}

void flush(std::FILE* file, const fs::path& path) {
  if (std::fflush(file) != 0) throw_cannot_write(path);
}

}  // namespace

OutputFolder::OutputFolder(fs::path dir, const std::vector<std::string>& quantities)
    : dir_(std::move(dir)), csv_path_(dir_ / diagnostics_name) {
  std::error_code error;
  fs::create_directories(dir_, error);
  if (error) throw_cannot_write(dir_, error.value());

  lock_ = open(dir_ / ".lock", "a");
  // Some parallel file systems have no locks, and give another error; a run there goes ahead.
  if (flock(fileno(lock_.get()), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw std::runtime_error("another run is writing to " + dir_.string());
  }
  move_earlier_run_aside();

  csv_ = open(csv_path_, "w");
  write(csv_.get(), csv_path_,
        fmt::format("step,time,particles,absorbed{}{}\n", quantities.empty() ? "" : ",",
                    fmt::join(quantities, ",")));
  flush(csv_.get(), csv_path_);
}

OutputFolder::File OutputFolder::open(const fs::path& path, const char* mode) {
  File file(std::fopen(path.c_str(), mode));
  if (!file) throw_cannot_write(path);
  return file;
}

void OutputFolder::move_earlier_run_aside() {
  for (const char* name : run_files) {
    if (!fs::exists(fs::symlink_status(dir_ / name))) continue;
    for (int number = 1; !previous_; ++number) {
      const fs::path candidate = dir_ / fmt::format("previous-{}", number);
      if (!fs::exists(candidate) && fs::create_directory(candidate)) previous_ = candidate;
    }
    fs::rename(dir_ / name, *previous_ / name);
  }
}

void OutputFolder::add_row(const Summary& summary) {
  fmt::memory_buffer row;
  fmt::format_to(std::back_inserter(row), "{},{},{},{}", summary.step, summary.time,
                 summary.particles, summary.absorbed);
  for (const double value : summary.values) fmt::format_to(std::back_inserter(row), ",{}", value);
  row.push_back('\n');
  write(csv_.get(), csv_path_, {row.data(), row.size()});
  if (since_flush_.seconds() > 1) {
    flush(csv_.get(), csv_path_);
    since_flush_ = {};
  }
}

void OutputFolder::finish(const std::string& report) {
  flush(csv_.get(), csv_path_);
  // Under another name first, so that a report that exists is whole.
  const fs::path partial = dir_ / ".report.partial";
  const File file = open(partial, "w");
  write(file.get(), dir_ / report_name, report);
  flush(file.get(), dir_ / report_name);
  fs::rename(partial, dir_ / report_name);
}

}  // namespace godwit
