#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "godwit/comm/communicator.hpp"
#include "godwit/comm/nbx.hpp"
#include "godwit/comm/partition.hpp"
#include "godwit/comm/tally.hpp"
#include "godwit/device/deferred_sums.hpp"
#include "godwit/grid/field.hpp"
#include "godwit/grid/halo.hpp"
#include "godwit/math/fixed_point.hpp"
#include "godwit/models/history.hpp"
#include "godwit/models/migration.hpp"
#include "godwit/particles/push.hpp"

namespace godwit {

/// The layout of all that a model keeps from one step to the next. The digest covers species and
/// meshes.
struct Schema {
  std::vector<Species> species;
  std::vector<Mesh> meshes;
  /// Running sums, of which each rank holds a part.
  std::vector<std::string> totals;
  Int3 ghost_width{};
};

/// One rank's part of a simulation, and the means to move it between ranks.
class State {
 public:
  /// Collective. There are no particles yet, and the fields are not allocated. `longest_move` is
  /// how far a particle can go in a step along each axis; a protocol that needs partners needs
  /// that.
  State(const Communicator& parent, const Domain& whole, Decomposition decomposition, Schema schema,
        ExchangeSettings settings, const std::optional<Real3>& longest_move = {});
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  /// Allocates the fields, and room for each species' share of the particles. It does not
  /// communicate.
  void allocate(double expected_particles);

  /// Collective. From now on, migrations take the particles to their owners in `new_blocks`, while
  /// all else keeps the old blocks until `move_to`. So a step's own push finds the particles that
  /// new cuts move.
  void route_to(const Decomposition& new_blocks);
  /// Whether the steps' own protocol can do that. If not, NBX stands in for it.
  bool protocol_can_rebalance() const;
  /// Whether the state is between `route_to` and `move_to`.
  bool rebalancing() const { return rebalancing_; }
  /// Collective. Moves the fields' own cells to new blocks. It moves the particles too, at the cost
  /// of a sweep, unless they have been routed to these blocks and every species has since migrated.
  void move_to(Decomposition new_blocks);

  /// Collective. Moves a species by `mover` (see `Push`) as the phase "push", and starts to send
  /// its leavers. Other species may follow, and travel in the same round. Until `finish_migration`,
  /// no store may be used in any other way.
  template <class Mover>
  void push_and_send(Particles& particles, const Mover& mover) {
    if (!migration().can_join()) finish_migration();
    push_into(migration(), particles, 0, mover);
  }
  /// Collective, and optional. Sends the last leavers, so that they travel during other work.
  void send_last_leavers() { migration().send_rest(); }
  /// Collective. Afterwards every particle is with its owner. Throws, on this rank alone, if a
  /// particle's position is lost.
  void finish_migration();

  /// The push alone, which returns its leavers.
  template <class Mover>
  Leavers push(Particles& particles, const Mover& mover) {
    const Phases::Scope phase(phases, "push");
    push_slab(particles, 0, mover, {});
    return {particles.leaver_list().read(), &particles, particles.version()};
  }
  /// Collective. The migration alone. Throws `std::logic_error` unless the leavers are those of the
  /// species' last push.
  void migrate(Particles& particles, const Leavers& leavers);
  /// The same after positions were changed in any way, at the cost of a sweep to find the leavers.
  void migrate(Particles& particles);

  /// From now on, adds `term(columns, i)` to one of `totals` for each particle that a wall absorbs.
  template <class Term>
  void sum_over_absorbed(int total, const Term& term) {
    model_inspector_ = [this, total, term](const Particles& particles, const IntegerList& leavers) {
      add_absorbed(particles, leavers, term, totals[total]);
    };
  }

  /// In the place of that: shows `inspector` the leavers of each species before they are sent,
  /// among which are those that a wall absorbs.
  void inspect_leavers(Migration::Inspector inspector) { model_inspector_ = std::move(inspector); }

  /// After a step: gives back the memory that the particles and their messages no longer need.
  void trim();

  /// Collective. Adds `count` particles, each on its owner. `make` is called with the store grown
  /// by a batch: from its index `first` on, it is to hold the particles from `number` on, out of
  /// `count`.
  using Batch = std::function<void(std::int64_t first, std::int64_t number)>;
  void add_in_batches(Particles& particles, std::int64_t count, const Batch& make);

  /// Collective. The halo of a field that has the schema's ghosts, for a model's steps.
  template <class T>
  Halo make_halo(const FieldView<T>& field) {
    return {comm.get(), blocks, halo_settings(&halo_log), field.kokkos_view()};
  }
  /// Collective. Fills the ghosts of all fields once, outside any step.
  void fill_ghosts() const;

  const ExchangeSettings& exchange_settings() const { return settings_; }

  /// On this rank, of all species.
  std::int64_t particle_count() const;

  Communicator comm;
  Domain domain;
  Decomposition blocks;
  Box block;
  Phases phases;
  bool tiled_deposits = true;  // on a GPU

  std::int64_t step = 0;
  /// A hint for a model that can measure more cheaply within a step: `Model::measure` will follow
  /// the step that is under way.
  bool will_be_measured = false;
  std::vector<Particles> species;
  std::vector<Field<double>> fields;
  std::vector<Tally> totals;
  History history;

  /// This rank's part of the particles ever created and absorbed, and of their ids' hashes.
  struct Ledger {
    Tally count;
    Tally ids;
  };
  Ledger created;
  Ledger absorbed;
  /// What this rank has sent away in the migrations of its steps.
  struct Sent {
    std::int64_t particles = 0;
    std::int64_t partners = 0;
    Traffic traffic;
  };
  Sent sent;
  /// How often a push and its migration have gone over a species.
  std::int64_t sweeps = 0;
  TrafficLog migration_log;
  TrafficLog halo_log;

  /// A part of the above. It is public since nvcc allows no kernel in a private function.
  template <class Term>
  void add_absorbed(const Particles& particles, const IntegerList& leavers, const Term& term,
                    Tally& total) {
    const Columns columns = particles.columns();
    const Domain whole = domain;
    absorbed_sums_.add(
        "particles: sum over the absorbed", leavers.size(),
        KOKKOS_LAMBDA(std::int64_t k) {
          return whole.contains(columns.position(leavers[k])) ? Tally{} : term(columns, leavers[k]);
        },
        total);
  }

 private:
  /// Pushes a slab of the particles from `first` on. It is defined in drivers.hpp.
  template <class Mover>
  void push_slab(Particles& particles, std::int64_t first, const Mover& mover, Slab slab);

  template <class Mover>
  void push_into(Migration& migration, Particles& particles, std::int64_t first,
                 const Mover& mover) {
    migration.join(particles);
    ++sweeps;
    const std::int64_t share = share_length(particles.size() - first);
    for (Slab slab{0, 0};; migration.follow_slab(particles)) {
      slab = {slab.to, slab.to + migration.slab_length(particles)};
      phases("push", [&] { push_slab(particles, first, mover, slab); });
      if (slab.to >= share) return;
    }
  }

  /// Collective. For the steps, on the current blocks.
  void connect();
  /// The migration that a step uses now.
  Migration& migration() { return rebalancing_ && far_migration_ ? *far_migration_ : *migration_; }
  Migration::Inspector absorption_inspector();
  std::vector<Field<double>> make_fields(const Box& for_block) const;
  /// Only the halos of steps have a log.
  HaloSettings halo_settings(TrafficLog* log) const;

  Schema schema_;
  ExchangeSettings settings_;
  std::optional<Real3> longest_move_;
  Router router_;
  std::optional<Migration> migration_;
  /// By NBX, for a change of blocks, if the protocol cannot reach every rank or send in parts.
  std::optional<Migration> far_migration_;
  std::optional<Nbx> relocation_exchange_;
  bool rebalancing_ = false;
  Traffic counted_;  // of the traffic of `migration()`
  Migration::Inspector model_inspector_;
  DeferredSums absorbed_sums_;
};

/// The sum of the hashes of the ids of the particles from `first` on.
Tally hash_ids(const Particles& particles, std::int64_t first = 0);

}  // namespace godwit
