#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "godwit/device/random.hpp"
#include "godwit/models/model.hpp"

namespace godwit {

/// `particles.count`, or `particles.per_rank` times the ranks.
std::int64_t read_count(const Section& particles, int ranks);

/// Where particles start, as a function of their id.
struct Placement {
  enum class Shape : std::uint8_t { uniform, box, gaussian };

  KOKKOS_FORCEINLINE_FUNCTION Real3 position(std::uint64_t id) const {
    const auto draw = shape == Shape::gaussian ? random.normal(id) : random.uniform(id);
    Real3 x{};
    for (int d = 0; d < 3; ++d) {
      x[d] = origin[d] + spread[d] * draw[d];
      folding[d].fold(x[d]);
    }
    return x;
  }

  Shape shape;
  Real3 origin;    // a box's lower corner, or a clump's centre
  Real3 spread;    // a box's sides, or a clump's standard deviations
  Domain folding;  // in which every wall reflects, to bring a clump's tails inside
  Random random;
};

/// The starts of a batch of particles, for kernels: given, or else drawn from their ids.
template <class Velocity>
struct Starts {
  /// The k-th of the batch, whose id is `id` unless it is given.
  KOKKOS_FORCEINLINE_FUNCTION Seed operator()(std::int64_t k, std::uint64_t id) const {
    if (!given.empty()) return given[k];
    const Real3 x = placement.position(id);
    return {id, {x, velocity(id, x)}};
  }

  std::span<const Seed> given;
  Placement placement;
  Velocity velocity;
};

/// The `particles` section: a count and a distribution, a list, or a file. A particle that is drawn
/// at random gets `velocity(id, position)` from its model.
class Source {
 public:
  explicit Source(const ModelInput& input);

  std::int64_t count() const { return count_; }
  /// Those of the particles from `number` on.
  std::vector<Real3> positions(std::int64_t number, std::int64_t count) const;
  double expected_in(const Box& block) const;
  /// The largest speed along each axis in the list or the file.
  Real3 given_speeds() const;

  /// Collective. Creates the particles; `set(columns, i, velocity)` gives each its attributes.
  template <class Velocity, class Set>
  void populate(State& state, Particles& particles, const Velocity& velocity,
                const Set& set) const {
    state.add_in_batches(particles, count_, [&](std::int64_t first, std::int64_t number) {
      const Buffer<Seed> given("given particles", read(number, particles.size() - first));
      create(particles, first, number, Starts<Velocity>{given.span(), placement_, velocity}, set);
      fence();
    });
  }

  /// Collective. Combines `term(i, start)` over this rank's particles, wherever they came from.
  template <class Velocity, class Term>
  Tally tally_alive(const State& state, const Particles& particles, const Velocity& velocity,
                    const Term& term) const {
    Tally total;
    for_each_batch_alive(state, particles, [&](std::int64_t first, std::int64_t count, auto given) {
      total += tally_batch(particles.columns(), first, count,
                           Starts<Velocity>{given, placement_, velocity}, term);
    });
    return total;
  }

  /// Combines `term(start)` over this rank's even share of all the particles that there were.
  template <class Velocity, class Term>
  Tally tally_all(const State& state, const Velocity& velocity, const Term& term) const {
    Tally total;
    Partition{count_, state.comm.size()}.for_each_batch(
        state.comm.rank(), batch, [&](std::int64_t number, std::int64_t count) {
          const Buffer<Seed> given("given particles", read(number, count));
          total += tally_batch(number, count, Starts<Velocity>{given.span(), placement_, velocity},
                               term);
        });
    return total;
  }

  // The kernels of the above. They are public only because nvcc allows none in a private member.

  template <class Start, class Set>
  static void create(const Particles& particles, std::int64_t first, std::int64_t number,
                     const Start& start, const Set& set) {
    const Columns columns = particles.columns();
    for_each_independent(
        "particles:make", particles.size() - first, KOKKOS_LAMBDA(std::int64_t k) {
          const Seed seed = start(k, number + k);
          columns.set_id(first + k, seed.id);
          columns.set_vector(position_column, first + k, seed.motion.position);
          set(columns, first + k, seed.motion.velocity);
        });
  }

  template <class Start, class Term>
  static Tally tally_batch(const Columns& columns, std::int64_t first, std::int64_t count,
                           const Start& start, const Term& term) {
    return tally(
        "check:alive", count, KOKKOS_LAMBDA(std::int64_t k) {
          return term(first + k, start(k, columns.id(first + k)).motion);
        });
  }

  template <class Start, class Term>
  static Tally tally_batch(std::int64_t number, std::int64_t count, const Start& start,
                           const Term& term) {
    return tally(
        "check:all", count,
        KOKKOS_LAMBDA(std::int64_t k) { return term(start(k, number + k).motion); });
  }

 private:
  static constexpr std::int64_t batch = 1 << 18;

  void read_list(const Section& particles);
  void read_file(const Section& particles, const ModelInput& input);
  void read_distribution(const Section& particles);

  /// The given particles from `number` on, or none if they are drawn.
  std::vector<Seed> read(std::int64_t number, std::int64_t count) const;

  using Batch = std::function<void(std::int64_t first, std::int64_t count, std::span<const Seed>)>;
  /// Collective. Calls `work` for stretches of the store, with their starts if those were given.
  void for_each_batch_alive(const State& state, const Particles& particles,
                            const Batch& work) const;

  Domain domain_;
  Placement placement_;
  bool drawn_ = false;
  std::int64_t count_ = 0;
  std::vector<Seed> list_;
  std::shared_ptr<const ParticleFile> file_;
};

}  // namespace godwit
