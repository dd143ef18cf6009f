// `godwit bench`: parts of a step, timed by themselves. Each `run` is collective, prints its
// figures, and returns whether what it computed was right.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "godwit/comm/exchange.hpp"
#include "godwit/io/files.hpp"

inline constexpr int warm_up_rounds = 3;

/// Collective. The median, over the rounds after the warm-up, of the slowest rank's seconds.
double slowest_median(const godwit::Communicator& comm, std::vector<double> seconds);

/// Where a bench's table and its CSV go. Only the first rank writes.
class BenchOutput {
 public:
  /// Collective. Throws `InputError` if the file cannot be made. Without a path, the CSV is
  /// printed.
  BenchOutput(const godwit::Communicator& comm, const std::string& csv_path);

  void print(const std::string& text) const;
  void finish(const std::string& csv);

 private:
  bool writes_;
  std::optional<godwit::File> csv_file_;
};

struct ExchangeBench {
  bool run(const godwit::Communicator& comm) const;

  std::vector<std::string> protocols = godwit::protocol_names();
  std::vector<std::string> patterns{"neighbor", "random", "dense", "all-to-one"};
  std::vector<std::int64_t> bytes{64, 4096, 262'144};
  int fan_out = godwit::ExchangeOptions().fan_out;
  int repeats = 30;
  std::string csv_path;
};

/// The defaults of the optional values depend on the ranks, or on the file that is replayed.
struct MigrateBench {
  static constexpr std::int64_t max_particles = 1'000'000'000'000'000;
  static constexpr std::int64_t max_bytes = 65'536;

  bool run(const godwit::Communicator& comm) const;

  std::vector<std::string> protocols = godwit::protocol_names();
  std::optional<std::int64_t> particles;
  std::optional<double> fraction;
  std::optional<int> partners;
  std::optional<std::int64_t> bytes;
  double imbalance = 1;
  std::optional<std::string> replay_path;
  std::optional<std::int64_t> replay_steps;
  std::optional<int> steps;
  int fan_out = godwit::ExchangeOptions().fan_out;
  std::string csv_path;
};

struct HaloBench {
  bool run(const godwit::Communicator& comm) const;

  int cells = 64;
  int components = 3;
  int width = 2;
  bool use_window = false;
  int repeats = 100;
};

struct FloorBench {
  bool run(const godwit::Communicator& comm) const;

  std::int64_t particles = 4'000'000;
  int steps = 50;
};
