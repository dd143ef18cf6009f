#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "godwit/models/model.hpp"

namespace godwit {

/// A config as the user gave it.
struct ConfigInput {
  std::string file_name;
  std::string text;
  std::vector<std::string> overrides;  // each KEY=VALUE
};

/// Collective. One rank reads the file for all.
ConfigInput load_config(const Communicator& comm, const std::string& path,
                        std::vector<std::string> overrides);

/// A config, read and checked.
struct Problem {
  /// With every default filled in. Running it again gives the same digest.
  Node config;
  std::string model_name;
  std::unique_ptr<Model> model;
  Domain domain;
  std::int64_t steps = 0;
  ExchangeSettings exchange;
  std::filesystem::path output_dir;
  std::int64_t diagnostics_every = 0;
  std::optional<std::uint64_t> expected_digest;

  /// "file:line: section.key", to start the message about a value that turns out not to work.
  std::string locate(const std::string& section, const std::string& key) const;
};

/// Reads a config for a run on so many ranks, or throws `InputError`. It does not communicate or
/// use Kokkos.
Problem read_problem(const ConfigInput& input, int ranks,
                     const std::vector<ModelEntry>& models = builtin_models());

}  // namespace godwit
