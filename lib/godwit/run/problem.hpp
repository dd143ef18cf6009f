#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "godwit/domain/balancer.hpp"
#include "godwit/io/particle_file.hpp"
#include "godwit/models/builtin_models.hpp"
#include "godwit/run/expectations.hpp"
#include "godwit/run/output_settings.hpp"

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

/// Choices that only matter on a GPU. None changes a result.
struct GpuSettings {
  bool tiled_deposits = true;
  bool exact_phases = false;
};

/// A config, read and checked.
struct Problem {
  /// The resolved config, with every default filled in. Running it again gives the same digest.
  Node config;
  std::string model_name;
  std::unique_ptr<Model> model;
  Domain domain;
  int ranks = 1;
  std::optional<Int3> rank_grid;  // `domain.ranks`
  std::int64_t steps = 0;
  ExchangeSettings exchange;
  GpuSettings gpu;
  std::optional<CostModel> balance;  // none if balancing is off
  std::optional<double> urgent_imbalance;
  std::optional<double> wall_limit;  // seconds
  OutputSettings output;
  Expectations expected;
  std::shared_ptr<const ParticleFile> particle_file;
  /// All files of particles or meshes that the model has opened, and a hash of what it has read
  /// from them, which is 0 if there are none.
  std::set<std::filesystem::path> input_files;
  std::uint64_t input_fingerprint = 0;

  /// Whether something that is done every so many steps, and at the first and last, is due.
  bool due(std::int64_t step, std::int64_t every) const {
    return step == 0 || step == steps || (every > 0 && step % every == 0);
  }

  /// The blocks before any balancing.
  Decomposition initial_blocks() const;

  /// "file:line: key", to start the message about a value that turns out not to work.
  std::string locate(const std::string& dotted_key) const;

  /// Throws `InputError` if a run from step 0 would give a wrong result. A checkpoint still opens.
  void require_sound_start() const;
};

/// Collective. Reads a config for a run on so many ranks, or throws `InputError`. Without a number,
/// it is for the ranks of `domain.ranks`, or else those of `comm`. It does not use Kokkos.
Problem read_problem(const Communicator& comm, const ConfigInput& input,
                     std::optional<int> given_ranks,
                     const std::vector<ModelEntry>& models = builtin_models());

}  // namespace godwit
