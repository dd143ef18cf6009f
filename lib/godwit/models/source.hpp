#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "godwit/device/mirrored_buffer.hpp"
#include "godwit/models/chunks.hpp"
#include "godwit/models/drivers.hpp"
#include "godwit/models/model.hpp"
#include "godwit/models/random.hpp"

namespace godwit {

/// `particles.count`, or `particles.per_rank` times the ranks.
std::int64_t read_count(const Section& particles, int ranks);

/// Where particles start, as a function of their id.
struct Placement {
  enum class Shape : std::uint8_t { uniform, box, gaussian };

  /// Those of the particles `id(j)` of a chunk.
  template <class Id>
  KOKKOS_FORCEINLINE_FUNCTION void place(const Chunk& chunk, const Id& id,
                                         Vectors& positions) const {
    std::uint64_t outside = 0;
    const auto put = [&](std::int64_t j, const std::array<double, 4>& draw) {
      positions.set(j, per_axis([&](int d) { return origin[d] + spread[d] * draw[d]; }));
      outside |= static_cast<std::uint64_t>(!folding.contains(positions[j])) << j;
    };
    if (shape == Shape::gaussian) {
      chunk.for_each_lane([&](std::int64_t j) { put(j, random.normal(id(j))); });
    } else {
      chunk.for_each_lane([&](std::int64_t j) { put(j, random.uniform(id(j))); });
    }
    for (; outside != 0; outside &= outside - 1) {
      for (int d = 0; d < 3; ++d)
        folding[d].fold(positions.lanes[d][portable::countr_zero(outside)]);
    }
  }

  Shape shape;
  Real3 origin;    // a box's lower corner, or a clump's centre
  Real3 spread;    // a box's sides, or a clump's standard deviations
  Domain folding;  // in which every wall reflects, to bring a clump's tails inside
  Random random;
};

/// How the particles of a chunk started.
struct Motions {
  KOKKOS_FORCEINLINE_FUNCTION Motion operator[](std::int64_t j) const {
    return {positions[j], velocities[j]};
  }

  Vectors positions;
  Vectors velocities;
};

/// The starts of a batch of particles, for kernels: given, or else drawn from their ids.
template <class Velocity>
struct Starts {
  /// Of a chunk of the batch, whose ids are `id(j)` unless they are given.
  template <class Id>
  KOKKOS_FORCEINLINE_FUNCTION Motions operator()(const Chunk& chunk, const Id& id) const {
    Motions starts;
    if (given.empty()) {
      placement.place(chunk, id, starts.positions);
      chunk.for_each_lane(
          [&](std::int64_t j) { starts.velocities.set(j, velocity(id(j), starts.positions[j])); });
    } else {
      for (int j = 0; j < chunk.length; ++j) {
        starts.positions.set(j, given[chunk.first + j].motion.position);
        starts.velocities.set(j, given[chunk.first + j].motion.velocity);
      }
    }
    return starts;
  }

  std::span<const InitialParticle> given;
  Placement placement;
  Velocity velocity;
};

/// The `particles` section: a count and a distribution, a list, or a file. A particle that is drawn
/// at random gets `velocity(id, position)` from its model.
class Source {
 public:
  explicit Source(const ModelInput& input);

  std::int64_t count() const { return count_; }
  /// Whether the particles are drawn at random, and not taken from a list or a file.
  bool drawn() const { return drawn_; }
  /// Those of the particles from `number` on, or for a file, of others that stand for them.
  std::vector<Real3> positions(std::int64_t number, std::int64_t count) const;
  double expected_in(const Box& block) const;
  /// The largest speed along each axis in the list or the file.
  Real3 given_speeds() const;

  /// Collective. Creates the particles; `set(columns, i, velocity)` gives each its attributes.
  template <class Velocity, class Set>
  void populate(State& state, Particles& particles, const Velocity& velocity,
                const Set& set) const {
    MirroredBuffer<InitialParticle> buffer("given particles", host_transport);
    state.add_in_batches(particles, count_, [&](std::int64_t first, std::int64_t number) {
      const auto given = read(number, particles.size() - first, buffer);
      create(particles, first, number, Starts<Velocity>{given, placement_, velocity}, set);
      fence();
    });
  }

  /// Collective. The largest `error(i, start)` of this rank's particles, wherever they came from.
  template <class Velocity, class Term>
  Tally worst_alive(const State& state, const Particles& particles, const Velocity& velocity,
                    const Term& error) const {
    if (drawn_) {
      return tally_drawn(particles.columns(), particles.size(),
                         Starts<Velocity>{{}, placement_, velocity}, error);
    }
    return tally_by_starts(state, particles, [&](std::span<const InitialParticle> starts) {
      return tally_given(particles.columns(), starts, error);
    });
  }

  /// Counts where `holds(start)`, in this rank's even share of all the particles that there were.
  template <class Velocity, class Term>
  Tally count_all(const State& state, const Velocity& velocity, const Term& holds) const {
    Tally total;
    MirroredBuffer<InitialParticle> buffer("given particles", host_transport);
    Partition{count_, state.comm.size()}.for_each_batch(
        state.comm.rank(), batch, [&](std::int64_t number, std::int64_t count) {
          const Starts<Velocity> starts{read(number, count, buffer), placement_, velocity};
          total += tally_batch(number, count, starts, holds);
        });
    return total;
  }

  // The kernels of the above. They are public only because nvcc allows none in a private member.

  template <class Start, class Set>
  static void create(const Particles& particles, std::int64_t first, std::int64_t number,
                     const Start& start, const Set& set) {
    const Columns columns = particles.columns();
    for_each_chunk(
        "particles: create", particles.size() - first, KOKKOS_LAMBDA(const Chunk& chunk) {
          const auto id = [&](std::int64_t j) { return number + chunk.first + j; };
          const Motions starts = start(chunk, id);
          chunk.for_each_lane([&](std::int64_t j) {
            const std::int64_t i = first + chunk.first + j;
            columns.set_id(i, id(j));
            columns.set_vector(position_column, i, starts.positions[j]);
            set(columns, i, starts.velocities[j]);
          });
          for (int j = 0; j < chunk.length && !start.given.empty(); ++j) {
            columns.set_id(first + chunk.first + j, start.given[chunk.first + j].id);
          }
        });
  }

  template <class Start, class Term>
  static Tally tally_drawn(const Columns& columns, std::int64_t count, const Start& start,
                           const Term& error) {
    return tally_chunks(
        "check: particles that are alive", count, KOKKOS_LAMBDA(const Chunk& chunk) {
          const std::int64_t at = chunk.first;
          for (int column = 0; column < columns.count; ++column) {
            for (int j = 0; j < chunk_size; j += 8) prefetch(&columns(column, at), chunk_size + j);
          }
          const Motions starts = start(chunk, [&](std::int64_t j) { return columns.id(at + j); });
          return chunk.combine([&](std::int64_t j) { return error(at + j, starts[j]); },
                               [](double value) { return Tally::of(0, value); });
        });
  }

  template <class Term>
  static Tally tally_given(const Columns& columns, std::span<const InitialParticle> starts,
                           const Term& error) {
    return tally_chunks(
        "check: particles that are alive", std::ssize(starts), KOKKOS_LAMBDA(const Chunk& chunk) {
          const InitialParticle* const given = &starts[chunk.first];
          const std::int64_t left = static_cast<std::int64_t>(starts.size()) - chunk.first;
          for (int j = chunk_size; !gpu_shapes && j < 2 * chunk_size && j < left; ++j) {
            for (int column = 0; column < columns.count && column < 8; ++column) {
              prefetch(&columns(column, 0), static_cast<std::int64_t>(given[j].id));
            }
          }
          return chunk.combine(
              [&](std::int64_t j) {
                return error(static_cast<std::int64_t>(given[j].id), given[j].motion);
              },
              [](double value) { return Tally::of(0, value); });
        });
  }

  template <class Start, class Term>
  static Tally tally_batch(std::int64_t number, std::int64_t count, const Start& start,
                           const Term& holds) {
    return tally_chunks(
        "check: all particles", count, KOKKOS_LAMBDA(const Chunk& chunk) {
          const Motions starts =
              start(chunk, [&](std::int64_t j) { return number + chunk.first + j; });
          return chunk.combine([&](std::int64_t j) { return holds(starts[j]); },
                               [](bool value) { return Tally::of(value ? 1 : 0); });
        });
  }

 private:
  static constexpr std::int64_t batch = 1 << (on_gpu ? 18 : 13);

  void read_list(const Section& particles);
  void read_file(const Section& particles, const ModelInput& input);
  void read_distribution(const Section& particles);

  void read(std::int64_t number, std::span<InitialParticle> given) const;
  /// The given particles from `number` on, for kernels, or none if they are drawn.
  std::span<const InitialParticle> read(std::int64_t number, std::int64_t count,
                                        MirroredBuffer<InitialParticle>& buffer) const;

  /// Collective. Adds up `work` for batches of the starts of this rank's particles. In place of its
  /// id, each has its particle's index. A particle that has no start makes the maximum infinite.
  Tally tally_by_starts(const State& state, const Particles& particles,
                        const std::function<Tally(std::span<const InitialParticle>)>& work) const;

  Domain domain_;
  Placement placement_;
  bool drawn_ = false;
  std::int64_t count_ = 0;
  std::vector<InitialParticle> list_;
  std::shared_ptr<const ParticleFile> file_;
};

}  // namespace godwit
