#include "godwit/io/step_table.hpp"

#include <charconv>
#include <fstream>

namespace godwit {

StepTable::StepTable(const fs::path& path, const std::string& header, const fs::path& history,
                     std::int64_t first_step, FirstRows first_rows,
                     const std::function<void()>& before_loss)
    : file_(partial_path(path), "w") {
  file_.write(header + '\n');
  std::ifstream old(history);
  std::string line;
  // A line that a crash cut short has no end, and so sets eof.
  const auto next_line = [&] {
    std::getline(old, line);
    if (line.ends_with('\r')) line.pop_back();
    return old.good();
  };
  bool loses = old.is_open() && !(next_line() && line == header);
  while (!loses && next_line()) {
    std::int64_t step = first_step + 1;
    std::from_chars(line.data(), line.data() + line.size(), step);
    if (step < first_step || (step == first_step && first_rows == FirstRows::kept))
      add_line(line + '\n');
    loses = step > first_step;
  }
  if (loses && history == path) before_loss();
  file_.flush();
  publish(partial_path(path), path);
  file_ = File(path, "a+");
}

void StepTable::sync() {
  {
    const std::scoped_lock lock(*replacing_file_);
    file_.restore();
  }
  file_.sync();  // The stream has its own lock, which is not held while the disk is awaited.
}

void StepTable::add_line(std::string_view line) {
  const std::scoped_lock lock(*replacing_file_);
  file_.write(line);
  empty_ = false;
  if (since_flush_.seconds() > 1) {
    file_.flush();
    since_flush_ = {};
  }
}

}  // namespace godwit
