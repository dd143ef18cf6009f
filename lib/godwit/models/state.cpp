#include "godwit/models/state.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "godwit/comm/hash.hpp"
#include "godwit/comm/hops.hpp"
#include "godwit/domain/reach.hpp"
#include "godwit/grid/relocation.hpp"
#include "godwit/models/chunks.hpp"
#include "godwit/models/drivers.hpp"

namespace godwit {
namespace {

struct HashId {
  KOKKOS_INLINE_FUNCTION Tally operator()(const Columns& particles, std::int64_t i) const {
    return Tally::of_hash(hash_id(particles.id(i)));
  }
};

}  // namespace

State::State(const Communicator& parent, const Domain& whole, Decomposition decomposition,
             Schema schema, ExchangeSettings settings, const std::optional<Real3>& longest_move)
    : comm(parent.duplicate()),
      domain(whole),
      blocks(std::move(decomposition)),
      block(blocks.block(comm.rank())),
      species(schema.species.begin(), schema.species.end()),
      totals(schema.totals.size()),
      schema_(std::move(schema)),
      settings_(std::move(settings)),
      longest_move_(longest_move),
      router_(comm.get(), domain, blocks) {
  connect();
}

void State::connect() {
  ExchangeSettings settings = settings_;
  if (longest_move_ && find_protocol(settings.protocol).needs_partners) {
    settings.options.partners =
        ranks_near(domain, blocks, block, cells_within(domain, *longest_move_));
  }
  migration_.emplace(comm, settings, species, router_, phases, absorption_inspector());
  counted_ = {};
}

Migration::Inspector State::absorption_inspector() {
  return [this](const Particles& particles, const IntegerList& leavers) {
    if (!domain.has(Boundary::absorb)) return;
    add_absorbed(particles, leavers, HashId{}, absorbed.ids);
    if (model_inspector_) model_inspector_(particles, leavers);
  };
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

bool State::protocol_can_rebalance() const {
  return !find_protocol(settings_.protocol).needs_partners && migration_->stream().takes_parts();
}

void State::route_to(const Decomposition& new_blocks) {
  router_ = Router(comm.get(), domain, new_blocks);
  if (!far_migration_ && !protocol_can_rebalance()) {
    far_migration_.emplace(
        comm,
        ExchangeSettings{.gpu_aware = settings_.gpu_aware, .part_bytes = settings_.part_bytes},
        species, router_, phases, absorption_inspector());
  }
  rebalancing_ = true;
  counted_ = migration().stream().traffic();
}

void State::move_to(Decomposition new_blocks) {
  if (!rebalancing_) {
    route_to(new_blocks);
    for (Particles& particles : species) push_into(migration(), particles, 0, StayPut{});
    if (!species.empty()) migration().finish();
    absorbed_sums_.collect();
  }
  rebalancing_ = false;
  counted_ = migration().stream().traffic();
  trim();
  block = new_blocks.block(comm.rank());
  if (!fields.empty()) {
    std::vector<Field<double>> moved = make_fields(block);
    if (!relocation_exchange_) relocation_exchange_.emplace(comm);
    relocate(fields, blocks, moved, new_blocks, comm.rank(), *relocation_exchange_,
             choose_transport(comm, settings_.gpu_aware));
    fields = std::move(moved);
  }
  blocks = std::move(new_blocks);
  if (find_protocol(settings_.protocol).needs_partners) connect();
}

void State::finish_migration() {
  if (!migration().stream().under_way()) return;
  migration().finish();
  absorbed_sums_.collect();
  const ItemStream::Summary& summary = migration().stream().summary();
  const Traffic traffic = migration().stream().traffic();
  absorbed.count += Tally::of(summary.items_deleted);
  sent.particles += summary.items_sent;
  sent.partners += std::ssize(summary.sends);
  sent.traffic.messages += traffic.messages - counted_.messages;
  sent.traffic.bytes += traffic.bytes - counted_.bytes;
  counted_ = traffic;
  migration_log.count(summary.sends);
}

void State::migrate(Particles& particles, const Leavers& leavers) {
  if (leavers.species != &particles || leavers.version != particles.version()) {
    throw std::logic_error("a migration was given leavers that are not those of the last push");
  }
  migration().join(particles);
  finish_migration();
}

void State::migrate(Particles& particles) {
  push_and_send(particles, StayPut{});
  finish_migration();
}

void State::trim() {
  migration_->trim();
  if (far_migration_) far_migration_->trim();
  for (Particles& particles : species) particles.trim();
}

// Each rank makes an even share of the particles, wherever they lie, and migration takes them
// home. Batches keep the buffers small beside the store.
void State::add_in_batches(Particles& particles, std::int64_t count, const Batch& make) {
  // Any rank may have particles for any other, so they go in hops.
  Router router(comm.get(), domain, blocks);
  router.go_in_hops();
  Migration once(comm, {"nbx", settings_.options, settings_.gpu_aware}, {&particles, 1}, router,
                 phases, {});
  const std::int64_t batch = (on_gpu ? 1 << 23 : 1 << 18) / std::max(8, particles.columns().count);
  const auto add_batch = [&](std::int64_t number, std::int64_t added) {
    const std::int64_t first = particles.size();
    particles.resize(first + added);
    make(first, number);
    created.count += Tally::of(added);
    created.ids += hash_ids(particles, first);
    for (int hop = 0; hop < std::max(1, hop_count(comm.size())); ++hop) {
      push_into(once, particles, first, StayPut{});
      once.finish();
    }
  };
  Partition{count, comm.size()}.for_each_batch(comm.rank(), batch, add_batch);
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
  return {{schema_.ghost_width, per_axis(edge)},
          settings_.gpu_aware,
          log,
          std::max<std::int64_t>(settings_.part_bytes / 4, word_bytes),
          log != nullptr && find_protocol(settings_.protocol).uses_windows};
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
