#pragma once

#include <cstdint>
#include <vector>

#include "godwit/io/files.hpp"
#include "godwit/io/openpmd_layout.hpp"
#include "godwit/models/model.hpp"

namespace godwit {

inline constexpr std::int64_t default_keep = 2;

/// Whether files are written while steps go on: if memory has room for a copy, always, or never.
enum class BackgroundOutput : std::uint8_t { automatic, on, off };

/// The `output` and `checkpoint` sections.
struct OutputSettings {
  fs::path dir;
  std::int64_t diagnostics_every = 0;
  std::int64_t snapshot_every = 0;
  Selection selection;
  BackgroundOutput background = BackgroundOutput::automatic;
  std::vector<std::uint64_t> track;  // ascending
  std::int64_t track_every = 0;
  std::int64_t timeline_steps = 0;
  bool traffic = false;
  std::int64_t checkpoint_every = 0;
  std::int64_t keep = 0;
  bool keep_given = false;  // or else `keep` is the default
};

OutputSettings read_output(const Section& config, const std::string& file_name, const Model& model);

}  // namespace godwit
