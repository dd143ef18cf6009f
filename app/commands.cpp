#include "commands.hpp"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <sstream>

#include "bench.hpp"
#include "bench_traffic_file.hpp"
#include "godwit/comm/errors.hpp"
#include "godwit/config/parse.hpp"
#include "godwit/config/text.hpp"
#include "godwit/io/compare.hpp"
#include "godwit/io/files.hpp"
#include "godwit/io/memory.hpp"
#include "godwit/run/build_info.hpp"
#include "godwit/run/domain_settings.hpp"
#include "godwit/run/file_digest.hpp"
#include "godwit/run/overview.hpp"
#include "godwit/run/run.hpp"
#include "godwit/run/sizing.hpp"
#include "godwit/run/stop.hpp"
#include "godwit/run/verify.hpp"

namespace {

using namespace godwit;

/// An option whose whole number is read as in a config: 4e6 is allowed, and 010 is ten.
template <class T>
CLI::Option* add_count(CLI::App& command, const std::string& name, T& value, Limits limits,
                       const std::string& help) {
  const CLI::Validator whole_number(
      [limits](std::string& text) -> std::string {
        const auto number = parse_integer(text);
        if (!number || *number < limits.least || *number > limits.most) {
          return fmt::format("expected a whole number from {} to {}, but found {}", limits.least,
                             limits.most, excerpt(text));
        }
        text = std::to_string(*number);
        return {};
      },
      "");
  return command.add_option(name, value, help)->transform(whole_number)->capture_default_str();
}

/// The same for a real number.
template <class T>
CLI::Option* add_real(CLI::App& command, const std::string& name, T& value, Limits limits,
                      const std::string& help) {
  const auto read = [&value, name, limits](const std::string& text) {
    const double number = parse_real(text).value_or(std::nan(""));
    if (std::isnan(number) || number < static_cast<double>(limits.least) ||
        number > static_cast<double>(limits.most)) {
      throw CLI::ValidationError(name, fmt::format("expected a number from {} to {}, but found {}",
                                                   limits.least, limits.most, excerpt(text)));
    }
    value = number;
  };
  return command.add_option_function<std::string>(name, read, help)->type_name("NUMBER");
}

/// An option that narrows a list down to some of its names.
void add_subset(CLI::App& command, const std::string& name, Names& list) {
  command.add_option(name, list, "Some of these, with commas between (all)")
      ->delimiter(',')
      ->transform(CLI::IsMember(Names(list), CLI::ignore_case));
}

/// The options of a bench that compares the protocols.
template <class Bench>
void add_protocol_options(CLI::App& command, Bench& bench) {
  add_subset(command, "--protocol", bench.protocols);
  add_count(command, "--fan-out", bench.fan_out, {2, 1'000'000}, "k, of the staged protocol");
  command.add_option("--csv", bench.csv_path, "Write the CSV here, and not after the table");
}

void add_migrate_options(CLI::App& command, MigrateBench& bench) {
  add_count(command, "--particles", bench.particles, {1, MigrateBench::max_particles},
            "On all ranks (1e6)");
  add_count(command, "--bytes", bench.bytes, {16, MigrateBench::max_bytes},
            "The size of a particle, a multiple of 8 (64)");
  const std::array steady{add_real(command, "--fraction", bench.fraction, {0, 1},
                                   "The part of the particles that change rank in a step (0.05)"),
                          add_count(command, "--partners", bench.partners, {0, max_ranks},
                                    "The ranks that each rank sends to (6, or all others)"),
                          add_real(command, "--imbalance", bench.imbalance, {1, max_ranks},
                                   "The particles of the fullest rank over the mean (1)")};
  CLI::Option* replay =
      command.add_option("--replay", bench.replay_path, "Take the pattern from a traffic.csv");
  for (CLI::Option* option : steady) replay->excludes(option);
  add_count(command, "--replay-steps", bench.replay_steps, {1, max_replayed_steps},
            "The steps that the file is a sum over (its largest number of messages)")
      ->needs(replay);
  add_count(command, "--steps", bench.steps, {1, 1'000'000}, "Steps to time (30, or the file's)");
  add_protocol_options(command, bench);
}

struct ConfigArguments {
  void add_to(CLI::App& command) {
    command.add_option("CONFIG", path, "A YAML config");
    command.add_option("--set", overrides, "Override a key, as in --set domain.cells=[32,32,32]")
        ->type_name("KEY=VALUE")
        ->allow_extra_args(false);
  }

  Problem read(const Communicator& world, std::optional<int> ranks,
               const std::vector<ModelEntry>& models) const {
    if (path.empty()) throw InputError("no config was given; see godwit --help");
    return read_problem(world, load_config(world, path, overrides), ranks, models);
  }

  std::string path;
  std::vector<std::string> overrides;
};

/// The options of `check` that size a problem by a share of the memory.
struct FillArguments {
  void add_to(CLI::App& check) {
    CLI::Option* fill =
        check
            .add_option("--fill", share, "Scale the problem to this share of the memory, as in 0.8")
            ->type_name("SHARE");
    check
        .add_option("--memory", memory,
                    "One rank's memory, as in 80GB (this machine's over --ranks)")
        ->type_name("SIZE")
        ->needs(fill);
  }

  /// What a rank may use, if its memory is `fallback` unless --memory gives it.
  double bytes_per_rank(double fallback) const {
    const auto part = parse_share(share.value());
    if (!part) {
      throw InputError(
          "--fill: expected a share above 0 and at most 1, or a percentage, but found " +
          excerpt(*share));
    }
    const auto whole = memory ? parse_bytes(*memory) : fallback;
    if (!whole) {
      throw InputError("--memory: expected a size such as 80GB or 64GiB, but found " +
                       excerpt(*memory));
    }
    return *part * *whole;
  }

  std::optional<std::string> share;
  std::optional<std::string> memory;
};

struct Benches {
  CLI::App& add_to(CLI::App& app) {
    CLI::App& bench = *app.add_subcommand("bench", "Time one part by itself");
    bench.require_subcommand(1);

    CLI::App& halo = *bench.add_subcommand("halo", "Ghost fill and ghost sum on a periodic cube");
    add_count(halo, "--cells", halo_bench.cells, {1, 100'000}, "Cells along each side");
    add_count(halo, "--components", halo_bench.components, {1, 1000}, "Doubles in each cell");
    add_count(halo, "--width", halo_bench.width, {1, 64}, "Layers of ghosts");
    halo.add_flag("--window", halo_bench.use_window,
                  "Through shared memory, as the node protocol's runs do");
    add_count(halo, "--repeats", halo_bench.repeats, {1, 1'000'000}, "Times to repeat each");

    CLI::App& exchange =
        *bench.add_subcommand("exchange", "Every protocol, on some patterns and sizes");
    add_subset(exchange, "--pattern", exchange_bench.patterns);
    add_count(exchange, "--bytes", exchange_bench.bytes, {1, 1'000'000'000'000},
              "Sizes of a message")
        ->delimiter(',');
    add_count(exchange, "--repeats", exchange_bench.repeats, {1, 1'000'000}, "Rounds to time");
    add_protocol_options(exchange, exchange_bench);

    add_migrate_options(*bench.add_subcommand("migrate", "Particle migration on a chosen pattern"),
                        migrate_bench);

    CLI::App& floor = *bench.add_subcommand("floor", "The bare loop x += v, with no migration");
    add_count(floor, "--particles", floor_bench.particles, {1, 1'000'000'000'000'000},
              "On all ranks");
    add_count(floor, "--steps", floor_bench.steps, {1, 1'000'000}, "Steps to time");

    return bench;
  }

  bool run(const CLI::App& bench, const Communicator& world, KokkosSession& kokkos) const {
    if (bench.got_subcommand("exchange")) return exchange_bench.run(world);
    kokkos.start(world);
    if (bench.got_subcommand("migrate")) return migrate_bench.run(world);
    return bench.got_subcommand("halo") ? halo_bench.run(world) : floor_bench.run(world);
  }

  HaloBench halo_bench;
  ExchangeBench exchange_bench;
  MigrateBench migrate_bench;
  FloorBench floor_bench;
};

std::string version_text() {
  const BuildInfo build = build_info();
  return fmt::format("godwit {} ({})\n{}, {}, {}", build.version, build.commit, build.compiler,
                     build.kokkos, build.mpi);
}

/// The resolved config, then comments: what is printed is itself a config.
void print_check(const Problem& problem, const UsableMemory& memory) {
  const Overview overview(problem, problem.initial_blocks());
  say(to_yaml(problem.config) + '\n');
  std::istringstream lines(overview.text);
  for (std::string line; std::getline(lines, line);) say(fmt::format("#{}\n", line));
  if (overview.total_bytes > memory.bytes) {
    say(fmt::format("#  That is more than {} {}.\n",
                    memory.limited_by_cgroup ? "this job's cgroup limit of" : "this machine's",
                    format_bytes(memory.bytes)));
  }
}

bool print_comparison(const Communicator& world, const std::array<std::string, 2>& files,
                      const std::string& tolerance) {
  const double allowed = parse_real(tolerance).value_or(-1);
  if (!std::isfinite(allowed) || allowed < 0) {
    throw InputError("--rtol: expected a number that is not negative, but found " +
                     excerpt(tolerance));
  }
  const Comparison comparison = compare_files(world, files[0], files[1], allowed);
  if (world.rank() == 0) say(comparison.text);
  return comparison.same;
}

}  // namespace

bool execute(const Communicator& world, KokkosSession& kokkos,
             const std::vector<ModelEntry>& models) {
  CLI::App app("Godwit: a particle-migration mini-app. Run it as: mpirun -n 4 godwit CONFIG.yaml",
               "godwit");
  app.footer(
      "Options that start with --kokkos- go to Kokkos.\n"
      "Exit status: 0 for a good run, 1 for a failed check, a difference or a failure, 2 for bad "
      "input.");
  app.set_version_flag("--version", version_text);
  app.require_subcommand(0, 1);
  ConfigArguments config;
  config.add_to(app);
  std::optional<std::string> restart;
  app.add_option("--restart", restart,
                 "Go on from a checkpoint; latest starts afresh if there is none")
      ->type_name("latest|FILE");

  CLI::App& check = *app.add_subcommand("check", "Show the resolved config, blocks and memory");
  config.add_to(check);
  int ranks = world.size();
  add_count(check, "--ranks", ranks, {1, max_ranks}, "The number of ranks to plan for");
  FillArguments fill;
  fill.add_to(check);

  CLI::App& digest = *app.add_subcommand("digest", "Print the digest of the state in a file");
  std::string state_file;
  std::int64_t iteration = 0;
  digest.add_option("FILE", state_file, "A checkpoint, or a snapshot with all records")->required();
  add_count(digest, "--iteration", iteration, {0, max_steps}, "Which, if the file has several")
      ->default_str("");

  CLI::App& compare = *app.add_subcommand("compare", "Compare two openPMD files by id and by cell");
  std::array<std::string, 2> files;
  std::string tolerance = "0";
  compare.add_option("A", files[0], "A snapshot or a checkpoint")->required();
  compare.add_option("B", files[1], "Another")->required();
  compare
      .add_option("--rtol", tolerance, "The difference allowed, over a record's largest magnitude")
      ->type_name("X");

  CLI::App& json = *app.add_subcommand("json", "Print a YAML file as JSON, read as a config is");
  std::string yaml_file;
  json.add_option("FILE", yaml_file, "A config or a study")->required();

  Benches benches;
  const CLI::App& bench = benches.add_to(app);

  try {
    // CLI11 takes a vector of arguments last first.
    app.parse(std::vector(kokkos.other_arguments().rbegin(), kokkos.other_arguments().rend()));
  } catch (const CLI::Success& request) {
    if (world.rank() == 0) app.exit(request);
    return true;
  } catch (const CLI::ParseError& error) {
    // A misspelt subcommand is taken for the config, and what follows it gets the blame.
    const std::string first = kokkos.other_arguments().front();
    if (!first.starts_with('-') && app.get_subcommands().empty() && !fs::exists(first)) {
      throw InputError(
          fmt::format("{} is not a config or a subcommand; {}", excerpt(first),
                      suggest(first, Names{"check", "compare", "digest", "json", "bench"})));
    }
    throw InputError(fmt::format("{}; see godwit --help", error.what()));
  }
  if (!app.get_subcommands().empty() &&
      app.count("CONFIG") + app.count("--set") + app.count("--restart") > 0) {
    throw InputError("a subcommand must come first; see godwit --help");
  }

  if (!app.get_subcommands().empty()) release_stop_signals();
  if (compare.parsed()) return print_comparison(world, files, tolerance);
  if (digest.parsed()) {
    const auto chosen = digest.count("--iteration") > 0 ? std::optional(iteration) : std::nullopt;
    const std::uint64_t value = digest_of_file(world, state_file, chosen, models);
    if (world.rank() == 0) say(fmt::format("Digest: {}\n", format_digest(value)));
    return true;
  }
  if (json.parsed()) {
    const Node document = parse_config(load_config(world, yaml_file, {}).text, yaml_file);
    if (world.rank() == 0) say(to_json(document) + '\n');
    return true;
  }
  if (check.parsed()) {
    // Started by itself and without --ranks, `check` plans for the ranks of `domain.ranks`.
    const bool ranks_given = check.count("--ranks") > 0 || world.size() > 1;
    // A problem that is yet to be scaled may be too small for those ranks.
    Problem problem = config.read(
        world, ranks_given && !fill.share ? std::optional(ranks) : std::nullopt, models);
    if (!ranks_given) ranks = problem.ranks;
    const UsableMemory memory = usable_memory(world);
    if (fill.share) {
      const double least = -world.max(-memory.bytes);  // so that unequal nodes agree on the size
      problem = fit_to_memory(world, problem, ranks, fill.bytes_per_rank(least / ranks), models);
    }
    problem.require_sound_start();
    if (world.rank() == 0) print_check(problem, memory);
    return true;
  }
  if (bench.parsed()) return benches.run(bench, world, kokkos);
  Problem problem = config.read(world, world.size(), models);
  if (!restart) problem.require_sound_start();
  kokkos.start(world);
  return run(world, std::move(problem), restart);
}
