#include "godwit/run/problem.hpp"

#include <fmt/format.h>

#include <cmath>
#include <limits>

#include "godwit/comm/errors.hpp"
#include "godwit/comm/hash.hpp"
#include "godwit/config/parse.hpp"
#include "godwit/io/mesh_file.hpp"
#include "godwit/run/domain_settings.hpp"
#include "godwit/run/same_problem.hpp"

namespace godwit {
namespace {

ExchangeSettings read_exchange(const Section& config, const Model& model) {
  const Section section =
      config.section("exchange", {"protocol", "fan_out", "gpu_aware", "part_bytes"});
  const Names protocols = protocol_names();
  ExchangeSettings settings;
  settings.protocol = protocols[section.choice("protocol", protocols, 0)];
  settings.options.fan_out =
      static_cast<int>(section.integer("fan_out", {2, 1'000'000}, settings.options.fan_out));
  settings.gpu_aware = static_cast<GpuAware>(section.choice("gpu_aware", {"auto", "on", "off"}, 0));
  if (section.has("part_bytes")) {  // The default is the build's, and is left out of the config.
    settings.part_bytes = section.integer("part_bytes", {1024, std::int64_t{1} << 40});
  }
  if (find_protocol(settings.protocol).needs_partners && !model.longest_move()) {
    section.refuse("protocol",
                   "needs a model that says how far a particle can move in a step, and this one "
                   "does not; choose another protocol, or give the model a longest_move");
  }
  return settings;
}

GpuSettings read_gpu(const Section& config) {
  const Section section = config.section("gpu", {"deposits", "exact_phases"});
  return {section.choice("deposits", {"tiles", "atomics"}, 0) == 0,
          section.flag("exact_phases", false)};
}

void read_balance(const Section& config, Problem& problem) {
  const Schema schema = problem.model->schema();
  const Hints hints = problem.model->hints();
  const Domain& domain = problem.domain;
  const Section section =
      config.section("balance", {"enabled", "urgent", "cell_cost", "min_cells"});
  const bool enabled = section.flag("enabled", !problem.rank_grid);
  if (enabled && problem.rank_grid) {
    section.refuse("enabled", "cannot be true with domain.ranks, which fixes the blocks");
  }
  if (section.has("urgent")) {
    problem.urgent_imbalance = section.real("urgent", Sign::positive);
    if (problem.urgent_imbalance <= 1) section.refuse("urgent", "must be above 1");
  }
  CostModel costs;
  costs.cell_cost = section.real("cell_cost", Sign::not_negative, hints.cell_cost);
  if (costs.cell_cost * static_cast<double>(domain.box().volume()) > 1e18) {
    section.refuse("cell_cost", "times the number of cells must be at most 1e18");
  }
  costs.min_cells = static_cast<int>(section.integer(
      "min_cells", {1, max_cells_per_axis},
      std::max({2, schema.ghost_width[0], schema.ghost_width[1], schema.ghost_width[2]})));
  for (int d = 0; d < 3; ++d) {
    costs.cells_per_step[d] =
        std::min<double>(hints.mean_move[d] / domain[d].cell_size(), domain[d].cells);
  }
  if (enabled) problem.balance = costs;
}

}  // namespace

ConfigInput load_config(const Communicator& comm, const std::string& path,
                        std::vector<std::string> overrides) {
  std::string text;
  comm.agree<InputError>([&] {
    if (comm.rank() == 0) text = read_config_file(path);
  });
  return {path, comm.broadcast(text), std::move(overrides)};
}

Decomposition Problem::initial_blocks() const {
  return rank_grid ? Decomposition::from_rank_grid(domain.box().upper, *rank_grid)
                   : Decomposition(domain.box(), ranks);
}

std::string Problem::locate(const std::string& dotted_key) const {
  return fmt::format("{}: {}", config.nearest(dotted_key).origin, dotted_key);
}

void Problem::require_sound_start() const {
  if (const auto fault = find_lost_precision(domain, steps)) {
    throw InputError(locate("domain.lower") + ": " + *fault);
  }
  model->require_sound_start();
}

Problem read_problem(const Communicator& comm, const ConfigInput& input,
                     std::optional<int> given_ranks, const std::vector<ModelEntry>& models) {
  Names model_names;
  for (const ModelEntry& entry : models) model_names.push_back(entry.name);
  Names keys{"model",   "seed",   "domain",     "time",   "particles", "exchange",
             "balance", "output", "checkpoint", "expect", "gpu"};
  keys.insert(keys.end(), model_names.begin(), model_names.end());

  Problem problem;
  const Section config(parse_config(input.text, input.file_name), input.overrides, keys);
  const ModelEntry& entry = models[config.choice("model", model_names)];
  problem.model_name = entry.name;
  for (const std::string& other : model_names) {
    if (other != entry.name && config.has(other)) {
      config.refuse(other, fmt::format("is for another model; this config's is {}", entry.name));
    }
  }
  const auto seed = config.integer("seed", {0, std::numeric_limits<std::int64_t>::max()}, 1);
  const Section box = config.section(
      "domain", {"cells", "cells_per_rank", "ranks", "lower", "upper", "cell_size", "boundary"});
  problem.rank_grid = read_rank_grid(box, given_ranks);
  const int ranks = problem.rank_grid ? static_cast<int>(Box{{}, *problem.rank_grid}.volume())
                                      : given_ranks.value_or(comm.size());
  problem.ranks = ranks;
  problem.domain = read_domain(box, ranks);
  const Section time = config.section("time", {"steps", "dt", "wall_limit"});
  problem.steps = time.integer("steps", {0, max_steps});
  if (time.has("wall_limit")) problem.wall_limit = time.duration("wall_limit");
  const fs::path folder = fs::path(input.file_name).parent_path();
  const auto note_input = [&](auto file) {
    std::uint64_t& all = problem.input_fingerprint;
    all = problem.input_files.empty() ? file->fingerprint() : hash(all, file->fingerprint());
    problem.input_files.insert(file->path());
    return file;
  };
  const auto open_mesh = [&](MeshFileChoice& choice, const Domain& domain) {
    choice.path = fs::absolute(folder / choice.path);
    return note_input(std::make_shared<const MeshFile>(comm, choice, domain));
  };
  const auto open_particles = [&](ParticleFileChoice& choice, const Domain& domain) {
    choice.path = fs::absolute(folder / choice.path);
    return problem.particle_file =
               note_input(std::make_shared<const ParticleFile>(comm, choice, domain));
  };
  problem.model = entry.read({config, time, box, problem.domain, static_cast<std::uint64_t>(seed),
                              ranks, open_particles, open_mesh});
  problem.domain = problem.model->domain().value_or(problem.domain);
  problem.exchange = read_exchange(config, *problem.model);
  problem.gpu = read_gpu(config);
  read_balance(config, problem);
  problem.output = read_output(config, input.file_name, *problem.model);
  problem.expected = Expectations(config, problem.model->figure_names());
  config.refuse_unused();
  problem.config = config.resolved();

  if (const std::int64_t cells = problem.domain.box().volume(); ranks > cells) {
    throw InputError(fmt::format("{}: there are more ranks ({}) than cells ({})",
                                 problem.locate("domain.cells"), ranks, cells));
  }
  const Node* in_file = config.resolved_without_overrides();
  if (in_file != nullptr && !same_problem(problem.config, *in_file)) {
    problem.expected.drop_those_of_file(problem.config);
  }
  for (const auto& [name, value, tolerance] : problem.expected.figures) {
    problem.model->allow(name, value == 0 ? tolerance : std::fabs(value) * (1 + tolerance));
  }
  return problem;
}

}  // namespace godwit
