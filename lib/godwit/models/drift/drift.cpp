// The drift model's config, start and checks. Its step is in step.hpp.
#include <fmt/format.h>

#include <limits>

#include "godwit/comm/reduction.hpp"
#include "godwit/models/builtin_models.hpp"
#include "godwit/models/drift/payload.hpp"
#include "godwit/models/drift/step.hpp"
#include "godwit/models/source.hpp"

namespace godwit {
namespace drift {
namespace {

constexpr std::uint64_t velocity_stream = 1;

/// Each component is uniform within its `speed` of the mean.
struct RandomVelocity {
  KOKKOS_FORCEINLINE_FUNCTION Real3 operator()(std::uint64_t id, const Real3& /*x*/) const {
    const auto u = random.uniform(id);
    return {mean[0] + speed[0] * (2 * u[0] - 1), mean[1] + speed[1] * (2 * u[1] - 1),
            mean[2] + speed[2] * (2 * u[2] - 1)};
  }

  Random random;
  Real3 speed;
  Real3 mean;
};

Section drift_section(const ModelInput& input) {
  return input.config.section("drift", {"speed", "velocity", "particle_bytes"});
}

RandomVelocity read_velocity(const ModelInput& input) {
  const Section section = drift_section(input);
  return {Random(input.seed, velocity_stream),
          section.real_per_axis("speed", Sign::not_negative, 1),
          section.reals("velocity", Sign::any, Real3{})};
}

int read_payload_words(const ModelInput& input) {
  constexpr std::int64_t least = payload_column * word_bytes;
  const Section section = drift_section(input);
  const std::int64_t bytes = section.integer("particle_bytes", {least, 65'536}, least);
  if (bytes % word_bytes != 0) {
    const std::int64_t below = bytes - bytes % word_bytes;
    section.refuse("particle_bytes", fmt::format("must be a multiple of 8, such as {} or {}", below,
                                                 below + word_bytes));
  }
  return static_cast<int>((bytes - least) / word_bytes);
}

/// Where a particle must be, from its start alone: x = x0 + v t. It shares no code with the step's
/// boundary. Errors are given as fractions of the most that the steps' rounding can add up to.
struct ClosedForm {
  /// The error of a particle that is still alive.
  KOKKOS_INLINE_FUNCTION double error(const Columns& particles, std::int64_t i,
                                      const Motion& from) const {
    constexpr double wrong = std::numeric_limits<double>::infinity();
    double worst = particles(weight_column, i) == 1 ? 0 : wrong;
    for_each_axis([&](int d) {
      const Axis& axis = domain[d];
      const double v = particles(velocity_column + d, i);
      const double x = particles(position_column + d, i);
      // A particle that a mirror has turned back is the image of one that has flown on. Between
      // two mirrors, the domain and its image repeat.
      const double period = axis.boundary == Boundary::reflect ? 2 * axis.length : axis.period;
      const double mirror = axis.upper_end() == Boundary::reflect ? axis.upper : axis.lower;
      const bool reversed = all(axis.has(Boundary::reflect), v != 0, v == -from.velocity[d]);
      const double apart = (reversed ? 2 * mirror - x : x) - flown(from, d);
      const double miss =
          apart - period * portable::floor(apart / std::max(period, axis.length) + 0.5);
      const double fraction = portable::fabs(miss) / rounding(from, d);
      const bool sound = all(fraction == fraction, (reversed ? -v : v) == from.velocity[d]);
      worst = sound ? std::max(worst, fraction) : wrong;
    });
    return worst;
  }

  /// Whether a particle has passed an absorbing wall, or come within rounding of one.
  KOKKOS_INLINE_FUNCTION bool may_be_absorbed(const Motion& from) const {
    for (int d = 0; d < 3; ++d) {
      const double slack = rounding(from, d);
      const double along = flown(from, d) - domain[d].lower;
      const std::array<double, 2> range = domain[d].surviving_range();
      if (along < range[0] * domain[d].length + slack ||
          along >= range[1] * domain[d].length - slack) {
        return true;
      }
    }
    return false;
  }

  KOKKOS_FORCEINLINE_FUNCTION double flown(const Motion& from, int d) const {
    return from.position[d] + from.velocity[d] * dt * steps;
  }

  KOKKOS_FORCEINLINE_FUNCTION double rounding(const Motion& from, int d) const {
    const double size = portable::fabs(domain[d].lower) + portable::fabs(domain[d].upper) +
                        portable::fabs(from.position[d]) + portable::fabs(from.velocity[d] * dt);
    // However far rounding could go, a particle that is a tenth of a cell off is in the wrong
    // place.
    return std::min(4 * std::numeric_limits<double>::epsilon() * size * (steps + 1),
                    0.1 / domain[d].cells_per_length);
  }

  Domain domain;
  double dt;
  double steps;
};

class Drift final : public Model {
 public:
  explicit Drift(const ModelInput& input)
      : source_(input),
        velocity_(read_velocity(input)),
        payload_words_(read_payload_words(input)),
        dt_(input.time.real("dt", Sign::positive, 1)) {}

  Schema schema() const override {
    Schema schema;
    schema.species = {
        {"particles", {{"velocity", 3, dimension::velocity, /*reflects=*/true}, {"weight"}}}};
    if (payload_words_ > 0) schema.species[0].attributes.push_back({"payload", payload_words_});
    return schema;
  }

  Hints hints() const override {
    const Real3 speeds = source_.drawn() ? velocity_.speed : source_.given_speeds();
    const ConstantMoves moves{
        per_axis([&](int d) { return source_.drawn() ? velocity_.mean[d] * dt_ : 0; }),
        per_axis([&](int d) { return speeds[d] * dt_; })};
    Hints hints{.mean_move = per_axis([&](int d) {
                  return std::max(std::fabs(moves.mean[d]), moves.spread[d] / 2);
                })};
    if (source_.drawn()) hints.constant_moves = moves;
    hints.particle_time = 1;
    hints.step_can_rebalance = true;
    return hints;
  }

  std::optional<Real3> longest_move() const override {
    const Real3 given = source_.given_speeds();
    return per_axis([&](int d) {
      return std::max(given[d], std::fabs(velocity_.mean[d]) + velocity_.speed[d]) * dt_;
    });
  }

  double dt() const override { return dt_; }
  std::int64_t particle_count() const override { return source_.count(); }
  double expected_particles(const Box& block) const override { return source_.expected_in(block); }

  std::vector<Real3> start_positions(std::int64_t first, std::int64_t count) const override {
    return source_.positions(first, count);
  }

  void initialize(State& state) const override {
    source_.populate(
        state, state.species[0], velocity_,
        KOKKOS_LAMBDA(const Columns& particles, std::int64_t i, const Real3& velocity) {
          particles.set_vector(velocity_column, i, velocity);
          particles(weight_column, i) = 1;
        });
    fill_payload(state.species[0]);  // Only now have the particles of a file their own ids.
  }

  void step(State& state) override { drift::step(state, dt_); }

  std::vector<Check> checks(const State& state) const override {
    const ClosedForm exact{state.domain, dt_, static_cast<double>(state.step)};
    const Columns particles = state.species[0].columns();
    const Tally errors = source_.worst_alive(
        state, state.species[0], velocity_, KOKKOS_LAMBDA(std::int64_t i, const Motion& from) {
          return exact.error(particles, i, from);
        });
    std::vector<Check> checks{{"closed_form", all_reduce(state.comm, errors).max, 1}};
    if (payload_words_ > 0) {
      const Tally wrong = all_reduce(state.comm, count_wrong_payload(state.species[0]));
      checks.push_back({"payload", wrong.sum(), 0});
    }

    // A particle that is alive is in its place. It remains to see that no other was absorbed.
    if (const std::int64_t absorbed = all_reduce(state.comm, state.absorbed.count).count()) {
      const Tally possible = source_.count_all(
          state, velocity_,
          KOKKOS_LAMBDA(const Motion& from) { return exact.may_be_absorbed(from); });
      const std::int64_t excess = absorbed - all_reduce(state.comm, possible).count();
      checks.push_back(
          {"wrongly_absorbed", static_cast<double>(std::max<std::int64_t>(excess, 0)), 0});
    }
    return checks;
  }

 private:
  Source source_;
  RandomVelocity velocity_;
  int payload_words_;
  double dt_;
};

}  // namespace
}  // namespace drift

std::unique_ptr<Model> read_drift(const ModelInput& input) {
  return std::make_unique<drift::Drift>(input);
}

}  // namespace godwit
