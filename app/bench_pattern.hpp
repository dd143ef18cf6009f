// Who sends how many particles to whom in each step of `godwit bench migrate`.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "bench.hpp"

/// The particles that go from one rank to another. Its schedule repeats every `period` steps.
struct Stream {
  /// The messages are spread evenly over the period, and the particles over the messages.
  std::int64_t particles_in(std::int64_t step) const;

  int rank;                // at the other end
  std::int64_t particles;  // in a period
  int messages = 1;        // in a period
  std::int64_t period = 1;
  std::int64_t phase = 0;  // so that the streams with few messages do not all send at once
};

/// One rank's part of a pattern.
struct MigrationPattern {
  /// Collective. The pattern that the options ask for. Throws `InputError` if there can be none.
  static MigrationPattern from_options(const godwit::Communicator& comm,
                                       const MigrateBench& options);

  /// The ranks that this one ever sends to or hears from, in order. Being a partner is mutual.
  std::vector<int> partners() const;

  /// Over the warm-up and the timed steps, in particles.
  struct Extremes {
    std::int64_t needed = 0;    // at the start, so as never to run out
    std::int64_t gained = 0;    // since the start
    std::int64_t leaving = 0;   // in one step
    std::int64_t arriving = 0;  // in one step
  };
  Extremes extremes() const;

  std::int64_t particles = 0;  // on this rank, at the start
  std::int64_t particle_bytes = 64;
  int steps = 30;  // that are timed
  std::vector<Stream> sends;
  std::vector<Stream> receives;
};
