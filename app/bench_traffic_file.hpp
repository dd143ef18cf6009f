#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "godwit/comm/communicator.hpp"

/// The most steps that a traffic file may be a sum over.
inline constexpr std::int64_t max_replayed_steps = 1'000'000'000;

/// What one rank has sent to another, in all steps together.
struct TrafficRow {
  int from;
  int to;
  std::int64_t messages;
  std::int64_t bytes;
};

/// Collective. The migration between different ranks in a run's `traffic.csv`, or in such a table
/// from a spreadsheet. Throws `InputError` if there is none, or it names a rank that `comm` lacks.
std::vector<TrafficRow> read_traffic_file(const godwit::Communicator& comm,
                                          const std::string& path);
