#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "godwit/comm/relay.hpp"
#include "godwit/io/step_table.hpp"
#include "godwit/models/state.hpp"

namespace godwit {

/// Records the trajectories of some particles. The rank that holds one at a step keeps its row,
/// without communicating. From time to time the rows are relayed to the first rank.
class Tracks {
 public:
  Tracks(const State& state, std::vector<std::uint64_t> ids, double dt);

  /// The first line of `tracks.csv`.
  std::string header() const;

  /// Collective. The least id that no rank has.
  std::optional<std::uint64_t> first_missing();

  void sample();
  /// Whether it is time to deliver. All ranks agree on that.
  bool full() const;

  /// Collective. Writes the samples to the first rank's table; the others pass null.
  void deliver(StepTable* table);

  /// Public only because nvcc allows no kernel in a private member.
  void find_in(const Particles& particles);

 private:
  /// Collective. On the first rank, each sample's row for each id, or none where no rank had it.
  std::vector<std::vector<double>> collect();

  const State* state_;
  Relay relay_;
  std::vector<std::uint64_t> ids_;  // ascending
  double dt_;
  int columns_;
  Buffer<std::uint64_t> device_ids_;
  Buffer<std::uint8_t> filter_;   // by an id's low bits: whether it can be one of them
  MirroredBuffer<double> found_;  // each a place in the ids, then the particle's columns
  MirroredBuffer<std::int64_t> found_count_;

  std::vector<std::int64_t> steps_;          // sampled since the last delivery
  std::vector<std::uint64_t> indices_;       // of the rows: by sample, then by place in the ids
  std::vector<std::vector<double>> values_;  // of the rows, for each column but the id
};

}  // namespace godwit
