#include "bench_traffic_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <map>
#include <utility>

#include "godwit/comm/errors.hpp"
#include "godwit/config/text.hpp"
#include "godwit/config/value.hpp"

using namespace godwit;

namespace {

std::string read_whole_file(const std::string& path) {
  constexpr std::size_t most_bytes = std::size_t{1} << 28;
  std::ifstream file(path, std::ios::binary);
  std::string text;
  for (std::array<char, 4096> piece{}; file && text.size() <= most_bytes;) {
    file.read(piece.data(), piece.size());
    text.append(piece.data(), file.gcount());
  }
  if (!file.is_open() || file.bad()) {
    throw InputError(fmt::format("{}: cannot read it: {}", path, std::strerror(errno)));
  }
  if (text.size() > most_bytes) throw InputError(path + ": a table may have at most 256 MiB");
  return text;
}

/// Drops a byte-order mark, and narrows UTF-16. Only ASCII characters mean anything in the table,
/// so one byte stands for each of the others.
std::string narrowed(const std::string& text) {
  if (text.starts_with("\xef\xbb\xbf")) return text.substr(3);
  const bool big_endian = text.starts_with("\xfe\xff");
  if (!big_endian && !text.starts_with("\xff\xfe")) return text;
  std::string narrow;
  for (std::size_t i = 2; i + 1 < text.size(); i += 2) {
    narrow += text[big_endian ? i : i + 1] == 0 ? text[big_endian ? i + 1 : i] : '\xa0';
  }
  return narrow;
}

struct CsvRow {
  std::int64_t line;
  Names cells;  // trimmed, and in lower case
};

/// The rows that are not blank. Between double quotes, separators and line ends are plain text.
std::vector<CsvRow> split_csv(const std::string& text, char separator, const std::string& path) {
  std::vector<CsvRow> rows;
  std::int64_t line = 1;
  CsvRow row{line, {}};
  std::string cell;
  bool quoted = false;
  for (std::size_t i = 0; i <= text.size(); ++i) {
    const char c = i < text.size() ? text[i] : '\n';
    const bool ends_line = c == '\n' || (c == '\r' && text[i + 1] != '\n');
    if (ends_line) ++line;
    if (c == '"' && (quoted || normalized(cell).empty() || text[i - 1] == '"')) {
      quoted = !quoted;
    } else if (quoted || (c != separator && !ends_line)) {
      cell += c;
    } else {
      row.cells.push_back(normalized(std::exchange(cell, {})));
      if (!ends_line) continue;
      if (!std::ranges::all_of(row.cells, &std::string::empty)) rows.push_back(std::move(row));
      row = {line, {}};
    }
  }
  if (quoted) throw InputError(fmt::format("{}:{}: a quote is never closed", path, row.line));
  return rows;
}

/// A number as a spreadsheet shows it, such as 1,234,000.00 or 1,2E+07, in the form of a config's.
std::string ungrouped(const std::string& cell, char thousands_mark) {
  constexpr const char* digits = "0123456789";
  const auto is_mark = [&](char c) {
    return c == thousands_mark || c == ' ' || c == '\'' || static_cast<unsigned char>(c) > 127;
  };
  std::string number;
  for (std::size_t i = 0; i < cell.size(); ++i) {
    std::size_t group = i;
    while (is_mark(cell[group])) ++group;
    const std::size_t end = std::min(cell.find_first_not_of(digits, group), cell.size());
    // A mark between thousands follows at most three digits.
    const bool after_group = i > 0 && i - (cell.find_last_not_of(digits, i - 1) + 1) <= 3;
    if (after_group && end - group == 3 && cell[end] != 'e') i = group;
    number += cell[i] == ',' ? '.' : cell[i];
  }
  return number;
}

/// A CSV file whose first row names its columns.
class TrafficTable {
 public:
  TrafficTable(const std::string& text, std::string path) : path_(std::move(path)) {
    // Excel's first line "sep=;" also has the separator before any other.
    const std::size_t first = text.find_first_of(",;\t");
    separator_ = first != std::string::npos ? text[first] : ',';
    rows_ = split_csv(text, separator_, path_);
    if (!rows_.empty() && rows_.front().cells.front() == "sep=") rows_.erase(rows_.begin());
    if (!rows_.empty()) {
      header_ = rows_.front().cells;
      rows_.erase(rows_.begin());
    }
    for (const std::string name : {"from", "to", "bytes", "kind", "messages"}) {
      if (std::ranges::count(header_, name) > 1) {
        throw InputError(fmt::format("{}: two columns are named '{}'", path_, name));
      }
      if (has(name) || name == "kind" || name == "messages") continue;
      throw InputError(fmt::format(
          "{}: has no column '{}'; expected CSV that starts with from,to,kind,messages,bytes",
          path_, name));
    }
    for (CsvRow& row : rows_) {
      while (row.cells.size() > header_.size() && row.cells.back().empty()) row.cells.pop_back();
      if (row.cells.size() > header_.size()) refuse(row, "has more cells than the first row");
      row.cells.resize(header_.size());
    }
  }

  const std::vector<CsvRow>& rows() const { return rows_; }
  bool has(const std::string& column) const { return std::ranges::count(header_, column) > 0; }

  const std::string& cell(const CsvRow& row, const std::string& column) const {
    return row.cells[std::ranges::find(header_, column) - header_.begin()];
  }

  /// Semicolons separate the cells where a comma is the decimal mark.
  std::int64_t count(const CsvRow& row, const std::string& column, std::int64_t most) const {
    const std::string& text = cell(row, column);
    const auto number = parse_integer(ungrouped(text, separator_ == ';' ? '.' : ','));
    if (!number || *number < 0 || *number > most) {
      refuse(row, fmt::format("{}: expected a whole number from 0 to {}, but found {}", column,
                              most, excerpt(text)));
    }
    return *number;
  }

  [[noreturn]] void refuse(const CsvRow& row, const std::string& why) const {
    throw InputError(fmt::format("{}:{}: {}", path_, row.line, why));
  }

 private:
  std::string path_;
  char separator_;
  Names header_;
  std::vector<CsvRow> rows_;
};

}  // namespace

std::vector<TrafficRow> read_traffic_file(const Communicator& comm, const std::string& path) {
  std::string text;
  comm.agree<InputError>([&] {
    if (comm.rank() == 0) text = narrowed(read_whole_file(path));
  });
  const TrafficTable table(comm.broadcast(text), path);

  constexpr std::int64_t last_rank = 2'000'000'000;
  std::vector<TrafficRow> traffic;
  std::map<std::pair<int, int>, std::int64_t> line_of_pair;
  int ranks = 0;
  for (const CsvRow& row : table.rows()) {
    const std::string kind = table.has("kind") ? table.cell(row, "kind") : "migration";
    if (kind == "halo") continue;
    if (kind != "migration") {
      table.refuse(row, "kind: expected migration or halo, but found " + excerpt(kind));
    }
    const TrafficRow sent{
        static_cast<int>(table.count(row, "from", last_rank)),
        static_cast<int>(table.count(row, "to", last_rank)),
        table.has("messages") ? table.count(row, "messages", max_replayed_steps) : 1,
        table.count(row, "bytes", 1'000'000'000'000'000'000)};
    const auto [earlier, is_new] = line_of_pair.try_emplace({sent.from, sent.to}, row.line);
    if (!is_new) table.refuse(row, fmt::format("repeats the ranks of line {}", earlier->second));
    if (sent.bytes == 0 || sent.from == sent.to) continue;
    if (sent.messages == 0) table.refuse(row, "has bytes, but no messages");
    ranks = std::max({ranks, sent.from + 1, sent.to + 1});
    traffic.push_back(sent);
  }
  if (traffic.empty()) throw InputError(path + ": has no migration from one rank to another");
  if (ranks > comm.size()) {
    throw InputError(
        fmt::format("{}: has traffic for {} ranks, but this job has {}", path, ranks, comm.size()));
  }
  return traffic;
}
