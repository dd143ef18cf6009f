#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "godwit/config/section.hpp"
#include "godwit/io/derived.hpp"
#include "godwit/math/fixed_point.hpp"
#include "godwit/models/state.hpp"

namespace godwit {

class MeshFile;
struct MeshFileChoice;
class ParticleFile;
struct ParticleFileChoice;

inline constexpr std::int64_t max_particles = 1'000'000'000'000'000;
inline constexpr std::int64_t max_steps = 1'000'000'000'000'000;

/// A comparison with what must be. It passes if `value` is at most `tolerance`.
struct Check {
  std::string name;
  double value;
  double tolerance;
  std::string likely_cause{};  // of a failure

  bool passed() const { return value <= tolerance; }
};

/// A column of `diagnostics.csv`: the sum of some terms over all ranks, or the largest magnitude.
struct Quantity {
  enum class Kind : std::uint8_t { sum, max };

  std::string name;
  FixedPoint scale;
  Kind kind = Kind::sum;
  bool in_table = true;  // or else it only serves `Model::watch`, and comes after the others
  double factor = 1;     // by which the sum over all ranks is multiplied
};

/// What a run has found, such as a rate of damping, by name.
using Figures = std::map<std::string, double>;

/// The distance that a particle covers in every step, where it keeps its velocity throughout a run.
/// Along each axis, the particles' moves are uniform within `spread` of `mean`.
struct ConstantMoves {
  Real3 mean;
  Real3 spread;
};

/// What a run needs in order to balance its load and to estimate its memory. None of it changes a
/// result.
struct Hints {
  double cell_cost = 0;            // the time that a cell takes in a step, over that of a particle
  int scratch_bytes_per_cell = 0;  // of working memory, besides the state
  int scratch_bytes_per_particle = 0;
  Real3 mean_move{};  // the distance that a particle covers in a step, along each axis
  std::string count_key = "particles.count";  // what an error blames for too many particles
  std::optional<ConstantMoves>
      constant_moves{};  // with these, the leaving fraction is predicted exactly
  /// The time of a particle's step, over that of one in free flight. It says how much a migration
  /// or a change of blocks costs in comparison.
  double particle_time = 4;
  /// About how far a particle at a position moves in a step, if that depends on the position alone.
  std::function<Real3(const Real3&)> move_at{};
  /// Whether a step can take the particles to new blocks, which saves a sweep over them. Every step
  /// must then migrate every species once. After that migration, a step for which
  /// `State::rebalancing` is true must not assume that the particles lie in `State::block`.
  bool step_can_rebalance = false;
};

/// What every model is given to read its parameters from.
struct ModelInput {
  Section config;  // the whole of it
  Section time;
  Section domain_section;
  Domain domain;
  std::uint64_t seed;
  int ranks;
  /// Opens and checks a file of particles. It makes a relative path absolute, from the config's
  /// folder.
  std::function<std::shared_ptr<const ParticleFile>(ParticleFileChoice&, const Domain&)>
      open_particles;
  /// The same for a mesh record.
  std::function<std::shared_ptr<const MeshFile>(MeshFileChoice&, const Domain&)> open_mesh{};
};

/// The physics. Its constructor reads and checks the config, without Kokkos. All that
/// changes from step to step lives in the `State`.
class Model {
 public:
  virtual ~Model() = default;

  virtual Schema schema() const = 0;
  /// The domain to run in, if it is not the one that the model was given. Its cells are the same.
  virtual std::optional<Domain> domain() const { return std::nullopt; }
  virtual Hints hints() const { return {}; }
  virtual std::vector<Quantity> quantities() const { return {}; }
  virtual double dt() const = 0;
  /// The furthest that a particle can move in a step along each axis, if there is such a bound. The
  /// `adjacent` protocol needs it.
  virtual std::optional<Real3> longest_move() const { return std::nullopt; }

  /// How many particles there are at the start, of all species.
  virtual std::int64_t particle_count() const = 0;
  /// About how many particles start in a block, of a species whose abundance is 1.
  virtual double expected_particles(const Box& block) const = 0;

  /// Where some of those particles start, counting through all species. The blocks are balanced for
  /// a sample of these before any particle is placed.
  virtual std::vector<Real3> start_positions(std::int64_t first, std::int64_t count) const = 0;

  /// Throws `InputError` if step 0 cannot be made as the config asks. A restart does not call it.
  virtual void require_sound_start() const {}

  /// Collective. Creates the particles, and sets the fields' own cells, for step 0.
  virtual void initialize(State& state) const = 0;

  /// Collective. Builds what depends on the blocks, and fills the ghosts: before the first step,
  /// and whenever the blocks have changed.
  virtual void attach(State& /*state*/) {}

  /// Collective. One step, with no allocation, barrier or blocking reduction. Neither this nor
  /// `attach` may call HDF5, which another thread may be using to write a file.
  virtual void step(State& state) = 0;

  /// Collective. For a model that does not migrate in every step: brings each particle to its
  /// owner, before a file is written and before the final checks. It must change no result.
  virtual void settle(State& /*state*/) {}

  /// What snapshots hold beside the state.
  virtual Derived derived() const { return {}; }
  /// Collective. One of those meshes, in this rank's block. It must change no result.
  virtual Field<double> derive(const State& /*state*/, const std::string& mesh) const {
    throw std::logic_error("the model does not derive the mesh " + mesh);
  }

  /// Collective. This rank's terms of each of the quantities.
  virtual void measure(const State& /*state*/, std::span<Tally> /*terms*/) const {}

  /// The sums that the state's history keeps, about every `history_interval` steps, and this rank's
  /// terms of each. They do not depend on what output a config asks for.
  virtual std::vector<Quantity> signals() const { return {}; }
  virtual std::int64_t history_interval() const { return 1; }
  virtual void sample(const State& /*state*/, std::span<Tally> /*terms*/) const {}

  /// A check on the values of the quantities that is made every `watch_interval` steps, if that is
  /// not 0. The run ends as soon as it fails.
  virtual std::int64_t watch_interval() const { return 0; }
  virtual std::optional<Check> watch(std::span<const double> /*values*/) const { return {}; }
  /// Tells the model the largest magnitude that the config's `expect` allows for a figure.
  virtual void allow(const std::string& /*figure*/, double /*magnitude*/) {}

  /// Collective. The model's own checks, at the end of a run.
  virtual std::vector<Check> checks(const State& state) const = 0;
  /// The figures that the model may find at the end of a run, and that a config may expect.
  virtual std::vector<std::string> figure_names() const { return {}; }
  /// Collective. Those of the figures that the run can resolve.
  virtual Figures figures(const State& /*state*/) const { return {}; }
};

/// A model, by the name that a config gives it and the section for its parameters.
struct ModelEntry {
  std::string name;
  std::function<std::unique_ptr<Model>(const ModelInput&)> read;
};

}  // namespace godwit
