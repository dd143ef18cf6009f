#include "godwit/models/state.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "godwit/comm/hash.hpp"
#include "godwit/comm/nbx.hpp"
#include "godwit/grid/relocation.hpp"
#include "godwit/models/chunks.hpp"
#include "godwit/models/drivers.hpp"

namespace godwit {
namespace {

[[noreturn]] void throw_lost(const Columns& particles, std::int64_t i) {
  std::array<double, first_attribute_column> values{};
  for (int column = 0; column < first_attribute_column; ++column) {
    copy_async<Kokkos::HostSpace, DeviceSpace>(
        &values[column], particles.words.data() + column * particles.stride + i, 1);
  }
  fence();
  throw std::runtime_error(fmt::format(
      "particle {} is at [{}], which is not finite or is over {:.0g} domain lengths away",
      std::bit_cast<std::uint64_t>(values[id_column]),
      fmt::join(std::span(values).subspan(position_column, 3), ", "), Axis::max_lengths_away));
}

struct CountOne {
  KOKKOS_INLINE_FUNCTION Tally operator()(const Columns& /*particles*/, std::int64_t /*i*/) const {
    return Tally::of(1);
  }
};
struct HashId {
  KOKKOS_INLINE_FUNCTION Tally operator()(const Columns& particles, std::int64_t i) const {
    return Tally::of_hash(hash_id(particles.id(i)));
  }
};

}  // namespace

State::State(const Communicator& parent, const Domain& whole, Decomposition decomposition,
             Schema schema, const ExchangeSettings& settings)
    : comm(parent.duplicate()),
      domain(whole),
      blocks(std::move(decomposition)),
      block(blocks.block(comm.rank())),
      bounds(domain, block),
      species(schema.species.begin(), schema.species.end()),
      totals(schema.totals.size()),
      schema_(std::move(schema)),
      settings_(settings),
      router_(comm.get(), domain, blocks) {
  for (const Particles& particles : species)
    distributors_.try_emplace(particles.columns().count, comm.get(), settings);
}

std::vector<Field<double>> State::make_fields(const Box& for_block) const {
  std::vector<Field<double>> made;
  made.reserve(schema_.meshes.size());
  for (const Mesh& mesh : schema_.meshes)
    made.emplace_back(mesh.name, for_block, schema_.ghost_width, mesh.components);
  return made;
}

void State::allocate(double expected_particles) {
  for (Particles& store : species) {
    store.reserve(static_cast<std::int64_t>(expected_particles * store.species().abundance));
  }
  fields = make_fields(block);
}

void State::move_to(Decomposition new_blocks) {
  trim();
  block = new_blocks.block(comm.rank());
  if (!fields.empty()) {
    std::vector<Field<double>> moved = make_fields(block);
    Nbx exchange(comm);
    relocate(fields, blocks, moved, new_blocks, comm.rank(), exchange,
             choose_transport(comm, settings_.gpu_aware));
    fields = std::move(moved);
  }
  blocks = std::move(new_blocks);
  router_ = Router(comm.get(), domain, blocks);
  bounds = router_.bounds();
  for (Particles& particles : species) {
    // Far more particles may move now than in a step, so their buffers are not kept.
    Distributor once(comm.get(), {.gpu_aware = settings_.gpu_aware});
    Phases untimed;
    send(once, particles, push_from(particles, 0, StayPut{}), untimed);
    particles.trim();
  }
}

void State::send(Distributor& distributor, Particles& particles, const Leavers& leavers,
                 Phases& timer) {
  const Exec exec;
  timer("pack", [&] {
    const IntegerList destinations =
        router_.destinations(exec, leavers.indices, particles.positions());
    try {
      distributor.start(exec, particles.size(), leavers.indices, destinations, particles.view());
    } catch (const InvalidDestination& error) {
      throw_lost(particles.columns(), error.item);
    }
  });
  const std::int64_t count = timer("exchange", [&] { return distributor.wait(); });
  timer("unpack", [&] {
    particles.reserve(count);
    particles.resize(distributor.finish(exec, particles.view()));
  });
}

void State::migrate(Particles& particles, const Leavers& leavers) {
  if (leavers.species != &particles || leavers.version != particles.version()) {
    throw std::logic_error("a migration was given leavers that are not those of the last push");
  }
  absorbed.count += tally_absorbed(leavers, CountOne{});
  absorbed.ids += tally_absorbed(leavers, HashId{});
  Distributor& distributor = distributors_.at(particles.columns().count);
  const Traffic before = distributor.traffic();
  send(distributor, particles, leavers, phases);

  for (const Message& message : distributor.sends()) {
    sent.particles += message.bytes / (word_bytes * particles.columns().count);
  }
  sent.partners += std::ssize(distributor.sends());
  sent.traffic.messages += distributor.traffic().messages - before.messages;
  sent.traffic.bytes += distributor.traffic().bytes - before.bytes;
  migration_log.count(distributor.sends());
}

void State::migrate(Particles& particles) { migrate(particles, push(particles, StayPut{})); }

void State::send_leavers(Particles& particles, const Leavers& leavers) {
  Phases untimed;
  send(distributors_.at(particles.columns().count), particles, leavers, untimed);
}

void State::trim() {
  for (auto& [columns, distributor] : distributors_) distributor.trim();
  for (Particles& particles : species) particles.trim();
}

// Each rank makes an even share of the particles, wherever they lie, and migration takes them
// home. Batches keep the buffers small beside the store.
void State::add_in_batches(Particles& particles, std::int64_t count, const Batch& make) {
  // Every rank then writes to every other, which only a small job can afford to do directly.
  constexpr int many_ranks = 64;
  Distributor once(comm.get(), {comm.size() >= many_ranks ? "staged" : "nbx", settings_.options,
                                settings_.gpu_aware});
  Phases untimed;
  constexpr std::int64_t batch = on_gpu ? 1 << 20 : 1 << 15;
  Partition{count, comm.size()}.for_each_batch(
      comm.rank(), batch, [&](std::int64_t number, std::int64_t added) {
        const std::int64_t first = particles.size();
        particles.resize(first + added);
        make(first, number);
        created.count += Tally::of(added);
        created.ids += hash_ids(particles, first);
        send(once, particles, push_from(particles, first, StayPut{}), untimed);
      });
}

std::int64_t State::particle_count() const {
  std::int64_t count = 0;
  for (const Particles& particles : species) count += particles.size();
  return count;
}

HaloSettings State::halo_settings(TrafficLog* log) const {
  const auto edge = [&](int d) {
    return domain[d].boundary == Boundary::periodic ? Edge::periodic : Edge::mirror;
  };
  return {{schema_.ghost_width, per_axis(edge)}, settings_.gpu_aware, log};
}

void State::fill_ghosts() const {
  for (const Field<double>& field : fields) {
    Halo halo(comm.get(), blocks, halo_settings(nullptr), field.view().kokkos_view());
    halo.start_fill(Exec());
    halo.finish_fill(Exec());
    fence();
  }
}

Tally hash_ids(const Particles& particles, std::int64_t first) {
  const Columns columns = particles.columns();
  return tally_chunks(
      "particles: hash ids", particles.size() - first, KOKKOS_LAMBDA(const Chunk& chunk) {
        std::uint64_t sum = 0;
        chunk.for_each_lane(
            [&](std::int64_t j) { sum += hash_id(columns.id(first + chunk.first + j)); });
        return Tally::of_hash(sum);
      });
}

}  // namespace godwit
