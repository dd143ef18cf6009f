#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "godwit/device/phases.hpp"
#include "godwit/io/files.hpp"

namespace godwit {

/// A CSV file of numbers whose rows start with a step, in ascending order.
class StepTable {
 public:
  /// Whether the run will write the rows of its first step again, or the earlier ones stay.
  enum class FirstRows : std::uint8_t { rewritten, kept };

  /// Starts the file with the rows of `history` from before `first_step`, if that is a file with
  /// the same header. It may be `path` itself; `before_loss` is then called if the file has
  /// something that the run is not about to write again.
  StepTable(const fs::path& path, const std::string& header, const fs::path& history,
            std::int64_t first_step, FirstRows first_rows,
            const std::function<void()>& before_loss);

  bool empty() const { return empty_; }

  /// Rows reach the file within a second, or with the next one after that.
  template <class Values, class... First>
  void add_row(const Values& values, const First&... first) {
    // Not by `fmt::format_to`, which in fmt 9 does not compile under SYCL.
    std::string row = (fmt::format("{},", first) + ...);
    if (!values.empty()) row += fmt::format("{},", fmt::join(values, ","));
    row.back() = '\n';
    add_line(row);
  }

  /// Returns when all rows are on the disk, even if the file has been removed meanwhile. One other
  /// thread may call it while rows are added.
  void sync();

 private:
  void add_line(std::string_view line);

  bool empty_ = true;
  File file_;
  Stopwatch since_flush_;
  std::unique_ptr<std::mutex> replacing_file_ = std::make_unique<std::mutex>();
};

}  // namespace godwit
