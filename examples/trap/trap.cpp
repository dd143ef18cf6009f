// A model outside the library: particles that start at rest in a harmonic trap about the origin.
// The program has all of Godwit's command line, migration, balancing, files and digest.
#include <godwit/comm/reduction.hpp>
#include <godwit/main.hpp>
#include <godwit/models/source.hpp>

namespace {

using namespace godwit;

constexpr int velocity_column = first_attribute_column;
constexpr int energy_column = velocity_column + 3;

KOKKOS_INLINE_FUNCTION double energy(const Columns& particles, std::int64_t i, double omega) {
  const Real3 x = particles.position(i);
  const Real3 v = particles.vector(velocity_column, i);
  return (dot(v, v) + omega * omega * dot(x, x)) / 2;
}

/// One step of x'' = -omega^2 x, which turns (x, v / omega) through a fixed angle.
struct Swing {
  KOKKOS_INLINE_FUNCTION Real3 operator()(const Columns& particles, std::int64_t i,
                                          const Real3& x) const {
    const Real3 v = particles.vector(velocity_column, i);
    particles.set_vector(velocity_column, i,
                         per_axis([&](int d) { return cosine * v[d] - sine * omega * x[d]; }));
    return per_axis([&](int d) { return cosine * x[d] + sine / omega * v[d]; });
  }

  double omega;
  double cosine;
  double sine;
};

struct AtRest {
  KOKKOS_INLINE_FUNCTION Real3 operator()(std::uint64_t /*id*/, const Real3& /*x*/) const {
    return {};
  }
};

class Trap final : public Model {
 public:
  explicit Trap(const ModelInput& input)
      : source_(input),
        period_(input.config.section("trap", {"period"}).real("period", Sign::positive, 1)),
        dt_(input.time.real("dt", Sign::positive, period_ / 64)) {}

  Schema schema() const override {
    Schema schema;
    schema.species = {{"particles", {{"velocity", 3, dimension::velocity}, {"first_energy"}}}};
    return schema;
  }
  double dt() const override { return dt_; }
  std::int64_t particle_count() const override { return source_.count(); }
  double expected_particles(const Box& block) const override { return source_.expected_in(block); }
  std::vector<Real3> start_positions(std::int64_t first, std::int64_t count) const override {
    return source_.positions(first, count);
  }

  void initialize(State& state) const override {
    const double omega = exact::two_pi / period_;
    source_.populate(
        state, state.species[0], AtRest{},
        KOKKOS_LAMBDA(const Columns& particles, std::int64_t i, const Real3& velocity) {
          particles.set_vector(velocity_column, i, velocity);
          particles(energy_column, i) = energy(particles, i, omega);
        });
  }

  void step(State& state) override {
    // The C library's sine would make the digest depend on the machine.
    const double turns = dt_ / period_;
    state.push(state.species[0],
               Swing{exact::two_pi / period_, exact::cos_turns(turns), exact::sin_turns(turns)});
    state.migrate(state.species[0]);
  }

  std::vector<Check> checks(const State& state) const override {
    const Columns particles = state.species[0].columns();
    const double omega = exact::two_pi / period_;
    const Tally change = tally(
        "trap:check", state.species[0].size(), KOKKOS_LAMBDA(std::int64_t i) {
          const double first = particles(energy_column, i);
          return Tally::of(0, portable::fabs(energy(particles, i, omega) - first) / first);
        });
    return {{"energy", all_reduce(state.comm, change).max,
             1e-15 * static_cast<double>(state.step + 1)}};
  }

 private:
  Source source_;
  double period_;
  double dt_;
};

}  // namespace

int main(int argc, char** argv) {
  const auto read = [](const ModelInput& input) { return std::make_unique<Trap>(input); };
  return godwit::main(argc, argv, {{"trap", read}});
}
