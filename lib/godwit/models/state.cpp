#include "godwit/models/state.hpp"

#include <algorithm>
#include <utility>

#include "godwit/comm/hash.hpp"

namespace godwit {

State::State(const Communicator& parent, const Domain& whole, Decomposition decomposition,
             const Schema& schema, const ExchangeSettings& settings)
    : comm(parent.duplicate()),
      domain(whole),
      blocks(std::move(decomposition)),
      block(blocks.block(comm.rank())),
      home(domain, block),
      transport(settings.transport),
      species(schema.species.begin(), schema.species.end()),
      totals(schema.totals.size()),
      exchange_(make_exchange(settings.protocol, comm)),
      migration_(domain, blocks, transport) {}

void State::allocate(const Schema& schema, std::int64_t particles) {
  for (Particles& store : species) store.reserve(particles);
  for (const Mesh& mesh : schema.meshes) {
    fields.emplace_back(mesh.name, block, schema.ghost_width, mesh.components);
  }
}

Records State::migrate(Particles& particles) {
  const Departures departures = migration_.migrate(particles, *exchange_, phases);
  const Records gone = departures.absorbed;
  sent += departures.sent;
  absorbed.count += Tally::of(gone.size());
  absorbed.ids += tally(
      "absorbed ids", gone.size(), KOKKOS_LAMBDA(std::int64_t k) {
        return Tally::of_hash(hash_id(portable::bit_cast<std::uint64_t>(gone(id_column, k))));
      });
  return gone;
}

// Each rank makes an even share of the particles, wherever they lie, and migration takes them
// home. Batches keep the buffers small beside the store.
void State::add_in_batches(Particles& particles, std::int64_t count, const Batch& make) {
  constexpr std::int64_t batch = on_gpu ? 1 << 20 : 1 << 15;
  Partition{count, comm.size()}.for_each_batch(
      comm.rank(), batch, [&](std::int64_t number, std::int64_t added) {
        const std::int64_t first = particles.size();
        particles.resize(first + added);
        make(first, number);
        created.count += Tally::of(added);
        created.ids += hash_ids(particles, first);
        godwit::push(particles, domain, home, StayPut{}, first);
        migrate(particles);
      });
}

std::int64_t State::particle_count() const {
  std::int64_t count = 0;
  for (const Particles& particles : species) count += particles.size();
  return count;
}

HaloPlan State::plan_halo(int ghost_width) const {
  return {domain, blocks, comm.rank(), ghost_width, *exchange_};
}

Tally hash_ids(const Particles& particles, std::int64_t first) {
  const Columns columns = particles.columns();
  return tally(
      "hash ids", particles.size() - first,
      KOKKOS_LAMBDA(std::int64_t k) { return Tally::of_hash(hash_id(columns.id(first + k))); });
}

}  // namespace godwit
