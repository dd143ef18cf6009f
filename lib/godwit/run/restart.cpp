#include "godwit/run/restart.hpp"

#include <fmt/format.h>

#include <bit>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <sstream>

#include "godwit/comm/errors.hpp"
#include "godwit/config/parse.hpp"
#include "godwit/io/files.hpp"
#include "godwit/io/mesh_reader.hpp"
#include "godwit/io/openpmd_layout.hpp"
#include "godwit/io/read_ahead.hpp"
#include "godwit/io/requests.hpp"
#include "godwit/run/checkpoint.hpp"
#include "godwit/run/same_problem.hpp"
#include "godwit/run/stored_parameters.hpp"
#include "godwit/run/verify.hpp"

namespace godwit {
namespace {

/// A file that does not hold what was written to it.
class Damaged : public SharedError {
 public:
  using SharedError::SharedError;
};

/// This rank's share of a species in a checkpoint.
struct StoredSpecies {
  std::int64_t count;  // on all ranks
  ReadAhead<std::uint64_t> ids;
  std::vector<ReadAhead<double>> columns;  // That of the ids is not used.
};

/// Reads one checkpoint into a state. Whatever fails in the file, all ranks throw `Damaged`.
class Reader {
 public:
  Reader(fs::path path, const Problem& problem, State& state)
      : path_(std::move(path)), problem_(&problem), state_(&state) {}

  void read(Balancing& balancing) {
    // A file that cannot be opened at all is not damaged, and is not to be passed over.
    state_->comm.agree<InputError>([&] {
      if (!std::ifstream(path_).is_open()) refuse(std::strerror(errno));
    });
    agree([&] { file_.emplace(state_->comm, path_); });
    require_same_problem();
    const Schema schema = problem_->model->schema();
    std::vector<StoredSpecies> stored;
    std::vector<Tracer> samples;
    agree([&] {
      for (Particles& particles : state_->species) {
        particles.resize(0);  // A damaged checkpoint may have left some.
        stored.push_back(open_species(particles.species()));
        const auto sample = sample_positions(balancing, stored.back());
        samples.insert(samples.end(), sample.begin(), sample.end());
      }
    });
    state_->fields.clear();  // They hold nothing yet, so they need not travel to new blocks.
    balancing.fit(*state_, samples, problem_->steps - file().step());
    state_->allocate(0);
    for (std::size_t s = 0; s < stored.size(); ++s) read_particles(stored[s], state_->species[s]);
    for (std::size_t m = 0; m < schema.meshes.size(); ++m) {
      read_mesh(schema.meshes[m], state_->fields[m].view());
    }

    std::string expected;
    agree([&] {
      expected = h5::text(file().root(), "godwitDigest");
      for (const auto& [name, sum] : running_sums(*state_, schema)) {
        const auto words = h5::numbers<std::uint64_t>(file().root(), name);
        const TallyWords whole{words.at(0), words.at(1), words.at(2)};
        *sum = state_->comm.rank() == 0 ? std::bit_cast<Tally>(whole) : Tally{};
      }
      read_history();
      if (state_->comm.rank() == 0) require_intact_parameters(file().root());
    });
    const std::string found = format_digest(compute_digest(*state_));
    if (found != expected) {
      throw Damaged(fmt::format("its contents have the digest {}, not {}", found, expected));
    }
    state_->step = file().step();
  }

 private:
  const OpenPmdFile& file() const { return file_.value(); }
  void agree(const std::function<void()>& work) const { state_->comm.agree<Damaged>(work); }

  [[noreturn]] void refuse(const std::string& why) const {
    throw InputError(fmt::format("cannot restart from {}: {}", path_.string(), why));
  }

  void require_same_problem() const {
    std::uint32_t format = 0;
    std::string config;
    std::uint64_t particle_file = 0;
    agree([&] {
      if (!h5::has_attribute(file().root(), "godwitFormat")) return;
      format = h5::number<std::uint32_t>(file().root(), "godwitFormat");
      if (format > checkpoint_format) return;
      config = h5::text(file().root(), "godwitConfig");
      particle_file = h5::number<std::uint64_t>(file().root(), "godwitParticleFile");
    });
    if (format == 0) refuse("it is not a checkpoint; particles.file can start a run from it");
    if (format > checkpoint_format) {
      refuse(fmt::format("its format, {}, is of a later release; this one reads up to {}", format,
                         checkpoint_format));
    }
    Node stored;
    naming<InputError>("cannot restart from " + path_.string(),
                       [&] { stored = parse_config(config, "its config"); });
    if (const auto conflict = restart_conflict(problem_->config, stored)) refuse(*conflict);
    if (particle_file != fingerprint(*problem_)) {
      if (!problem_->particle_file || problem_->input_files.size() > 1) {
        std::string files;
        for (const fs::path& input : problem_->input_files) {
          files += (files.empty() ? "" : " or ") + input.string();
        }
        refuse(files + " has other values than that run started from");
      }
      refuse(problem_->locate("particles.file") +
             ": has other particles than that run started from");
    }
    if (file().step() > problem_->steps) {
      refuse(fmt::format("{}: is {}, but the checkpoint is at step {}",
                         problem_->locate("time.steps"), problem_->steps, file().step()));
    }
  }

  void read_history() const {
    state_->history = {};
    if (!h5::has_attribute(file().root(), "godwitHistory")) return;
    state_->history.rows = h5::numbers<double>(file().root(), "godwitHistory");
    if (state_->history.rows.size() % (1 + problem_->model->signals().size()) != 0 ||
        hash_history(state_->history) !=
            h5::number<std::uint64_t>(file().root(), "godwitHistoryHash")) {
      throw std::runtime_error("its history does not match its checksum");
    }
  }

  StoredSpecies open_species(const Species& species) const {
    std::vector<Component> columns;
    for (const std::string& path : column_paths(species)) {
      columns.push_back(file().component(file().species_path(species.name), path));
      if (columns.back().length() != columns.front().length() ||
          columns.back().length() > problem_->model->particle_count()) {
        throw std::runtime_error("record " + path + " has the wrong length");
      }
    }
    const Partition shares{columns[0].length(), state_->comm.size()};
    const std::int64_t begin = shares.begin(state_->comm.rank());
    const std::int64_t end = shares.begin(state_->comm.rank() + 1);
    StoredSpecies stored{
        shares.count, {columns[id_column], begin, end, request_length(shares)}, {}};
    // New blocks are chosen by a sample from all over the share, so its positions are read at once.
    const bool sampled = problem_->balance && shares.ranks > 1;
    for (int c = 0; c < std::ssize(columns); ++c) {
      stored.columns.emplace_back(columns[c], begin, end,
                                  sampled && c < id_column ? end - begin : request_length(shares));
    }
    return stored;
  }

  std::vector<Tracer> sample_positions(const Balancing& balancing, StoredSpecies& stored) const {
    const auto positions_from = [&](std::int64_t first, std::int64_t count) {
      std::vector<Real3> positions(count);
      for (int d = 0; d < 3; ++d) {
        const auto values = stored.columns[position_column + d].view(first, count);
        for (std::int64_t k = 0; k < count; ++k) positions[k][d] = values[k];
      }
      return positions;
    };
    return balancing.sample(*state_, stored.count, /*run=*/8, positions_from);
  }

  /// Each rank reads an even share of the particles, and migration takes them to their owners.
  void read_particles(StoredSpecies& stored, Particles& particles) {
    state_->add_in_batches(particles, stored.count, [&](std::int64_t first, std::int64_t number) {
      agree([&] {
        const Columns store = particles.columns();
        for (int c = 0; c < store.count; ++c) {
          upload(buffer_, store.words.subspan(c * store.stride + first, particles.size() - first),
                 [&](std::span<double> values) { read_column(stored, c, number, values); });
        }
      });
    });
  }

  void read_column(StoredSpecies& stored, int column, std::int64_t first,
                   std::span<double> values) const {
    const std::int64_t end = first + std::ssize(values);
    if (column == id_column) {
      stored.ids.read(first, {reinterpret_cast<std::uint64_t*>(values.data()), values.size()});
      stored.ids.release_before(end);
      return;
    }
    stored.columns[column].read(first, values);
    stored.columns[column].release_before(end);
    if (column > id_column) return;
    const Axis axis = state_->domain[column];
    int outside = 0;
    for (const double x : values) outside |= axis.contains(x) ? 0 : 1;
    if (outside != 0) throw std::runtime_error("a particle is outside the domain");
  }

  void read_mesh(const Mesh& mesh, const FieldView<double>& field) const {
    const Box grid = state_->domain.box();
    for (int c = 0; c < mesh.components; ++c) {
      const std::string path = component_path(mesh.name, mesh.components, c);
      std::optional<Component> stored;
      agree([&] {
        stored.emplace(file().component(file().meshes_path().value(), path));
        if (stored->shape() != slab_of(grid).count) {
          throw std::runtime_error("record " + path + " has the wrong shape");
        }
      });
      agree([&] {
        const Box& block = state_->block;
        set_cells(field, c, block, read_cells(state_->comm, *stored, offsets_in(grid, block)));
      });
    }
  }

  fs::path path_;
  const Problem* problem_;
  State* state_;
  std::optional<OpenPmdFile> file_;
  MirroredBuffer<double> buffer_{"restart buffer", host_transport};
};

/// The checkpoints in a folder, newest first, as the first rank sees them.
std::vector<fs::path> newest_first(const Communicator& comm, const fs::path& folder) {
  std::string names;
  comm.agree<InputError>([&] {
    if (comm.rank() != 0) return;
    for (const auto& [step, path] : step_files(folder)) names += path.filename().string() + ' ';
  });
  std::istringstream list(comm.broadcast(names));
  std::vector<fs::path> paths;
  for (std::string name; list >> name;) paths.push_back(folder / name);
  return {paths.rbegin(), paths.rend()};
}

}  // namespace

std::optional<fs::path> restore(const std::string& restart, const fs::path& folder,
                                const Problem& problem, State& state, Balancing& balancing) {
  const bool latest = restart == "latest";
  const auto candidates =
      latest ? newest_first(state.comm, folder) : std::vector{fs::path(restart)};
  for (const fs::path& path : candidates) {
    try {
      Reader(path, problem, state).read(balancing);
      return path;
    } catch (const Damaged& error) {
      const std::string fault = fmt::format("{} is damaged: {}", path.string(), error.what());
      if (path == candidates.back()) {
        throw InputError(fault + (latest ? "; there is no earlier checkpoint" : ""));
      }
      if (state.comm.rank() == 0) say(fault + "; trying the one before\n");
    }
  }
  return std::nullopt;
}

}  // namespace godwit
