// `godwit bench`: parts of a step, timed by themselves. Each `run` is collective, prints its
// figures, and returns whether what it computed was right.
#pragma once

#include <cstdint>

#include "godwit/comm/communicator.hpp"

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
