// `godwit bench`: parts of a step, timed by themselves. Each `run` is collective, prints its
// figures, and returns whether what it computed was right.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "godwit/comm/exchange.hpp"

inline constexpr int warm_up_rounds = 3;

/// Collective. The median, over the rounds after the warm-up, of the slowest rank's seconds.
double slowest_median(const godwit::Communicator& comm, std::vector<double> seconds);

struct ExchangeBench {
  bool run(const godwit::Communicator& comm) const;

  std::vector<std::string> protocols = godwit::protocol_names();
  std::vector<std::string> patterns{"neighbor", "random", "dense", "all-to-one"};
  std::vector<std::int64_t> bytes{64, 4096, 262'144};
  int fan_out = godwit::ExchangeOptions().fan_out;
  int repeats = 30;
  std::string csv_path;
};

struct HaloBench {
  bool run(const godwit::Communicator& comm) const;

  int cells = 64;
  int components = 3;
  int width = 2;
  int repeats = 100;
};

struct FloorBench {
  bool run(const godwit::Communicator& comm) const;

  std::int64_t particles = 4'000'000;
  int steps = 50;
};
