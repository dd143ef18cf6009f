#include "godwit/models/md/step.hpp"

#include <fmt/format.h>

#include <utility>

#include "godwit/comm/errors.hpp"
#include "godwit/models/md/kernels.hpp"

namespace godwit::md {
namespace {

/// The terms of the reduction by which the ranks decide on a rebuild.
enum : std::uint8_t { outdated_vote, expiring_vote, thin_skin_vote, fault_vote, vote_count };

}  // namespace

// The lists must be rebuilt once any atom, on any rank, has moved half the skin. The ranks vote on
// that while they find the forces. Nearly always they see it coming a step ahead. If they did not,
// they drop those forces and find them again with new lists, so no pair is ever missed.
void Step::operator()(bool measure) {
  Phases& phase = state_->phases;
  phase("integrate", [&] {
    kick_and_drift(*p_, atoms());
    for (int d = 0; d < 3; ++d) {
      if (p_->domain[d].boundary != Boundary::reflect) continue;
      reflect(*p_, atoms(), d, impulses_, state_->totals[momentum_total + d]);
    }
    drift_.note(Exec());
  });
  lists_fresh_ = false;
  stepped_ = true;
  if (rebuild_due_) rebuild();
  find_forces(measure, /*votes=*/true);

  const auto votes = phase("vote", [&] { return vote_.finish(); });
  if (votes[fault_vote].count() > 0) throw_any_fault();
  const bool outdated = votes[outdated_vote].count() > 0;
  if (outdated) {
    rebuild();
    find_forces(measure, /*votes=*/false);
  }
  // Even new lists will not last a step if one move is longer than half the skin.
  rebuild_due_ =
      votes[thin_skin_vote].count() > 0 || (!outdated && votes[expiring_vote].count() > 0);
  phase("integrate", [&] { final_kick(*p_, atoms()); });
}

// The pairs of own atoms come in parts, so that some overlap each of the two rounds of messages.
void Step::find_forces(bool measure, bool votes) {
  const Exec exec;
  const Atoms all = atoms();
  pair_sums_.reset();
  PairSums* const sums = measure ? &pair_sums_.emplace() : nullptr;
  Phases::Scope phase(state_->phases, "ghost fill");
  const auto add_interior = [&](int first_part, int last_part) {
    phase.change_to("forces");
    for (int part = first_part; part < last_part; ++part) {
      if (part > first_part) ghosts_.progress();
      forces_.add_interior(all, part, sums);
    }
  };
  constexpr int parts = Forces::interior_parts;
  constexpr int early_parts = Forces::half_lists ? parts / 2 : parts;

  // A rebuild has just filled the ghosts.
  if (!lists_fresh_) ghosts_.start_fill(exec, all.position_view());
  phase.change_to("vote");
  if (votes) start_vote();
  add_interior(0, early_parts);
  phase.change_to("ghost fill");
  if (!lists_fresh_) ghosts_.finish(exec);
  phase.change_to("forces");
  forces_.add_boundary(all, sums);
  if constexpr (Forces::half_lists) {
    phase.change_to("ghost sum");
    ghosts_.start_sum(exec, all.force_view());
    add_interior(early_parts, parts);
    forces_.finish(all);
    phase.change_to("ghost sum");
    ghosts_.finish(exec);
  }
  if (measure && all.count > 0) {
    const double sphere = 4.19 * p_->cutoff * p_->cutoff * p_->cutoff;
    density_ = std::max(0.02, 2 * sums->pairs().sum() / static_cast<double>(all.count) / sphere);
  }
}

void Step::start_vote() {
  drift_.wait();
  impulses_.collect();
  Alarms& alarms = alarms_.span()[0];
  std::array<Tally, vote_count> votes;
  votes[outdated_vote] = Tally::of(lists_fresh_ ? 0 : alarms.lists_outdated);
  votes[expiring_vote] = Tally::of(lists_fresh_ ? 0 : alarms.lists_expiring);
  votes[thin_skin_vote] = Tally::of(alarms.skin_too_thin);
  votes[fault_vote] = Tally::of(alarms.overlap + alarms.too_fast);
  alarms.lists_outdated = alarms.lists_expiring = alarms.skin_too_thin = 0;
  vote_.start(votes);
}

void Step::rebuild() {
  state_->migrate(state_->species[0]);
  build_lists();
}

void Step::build_lists() {
  const Exec exec;
  Particles& store = state_->species[0];
  Phases::Scope phase(state_->phases, "sort");
  fit_cells();
  const Bins bins = cells_->sort(exec, store.size(), store.positions());
  positions_.reserve(store.size());
  reorder(store, bins.particles, positions_.span().data());

  phase.change_to("find ghosts");
  constexpr int cluster = Forces::cluster_size;
  first_ghost_ = (store.size() + cluster - 1) / cluster * cluster;
  const std::int64_t ghosts = ghosts_.find(exec, store.size(), store.positions(), first_ghost_);
  // A multiple of 4 KiB and some cache lines, so that the columns start on different cache sets.
  stride_ = ((first_ghost_ + ghosts) / 512 + 1) * 512 + 72;
  positions_.reserve(6 * stride_);
  force_sums_.reserve(3 * stride_);
  const Atoms all = atoms();
  load_positions(all);
  ghosts_.start_fill(exec, all.position_view());
  clear_forces(all);
  ghosts_.finish(exec);

  phase.change_to("lists");
  forces_.build(all, bins);
  lists_fresh_ = true;
  rebuild_due_ = false;
}

// The cells change only the speed. A gas needs larger ones than a liquid.
void Step::fit_cells() {
  if (density_ > cells_density_ / 1.5 && density_ < cells_density_ * 1.5) return;
  const BlockBounds block(state_->domain, state_->block);
  cells_ = forces_.make_cells({block.lower, block.upper}, density_);
  cells_density_ = density_;
}

Atoms Step::atoms() const {
  const Particles& store = state_->species[0];
  return {.store = store.columns(),
          .count = store.size(),
          .first_ghost = first_ghost_,
          .ghosts = ghosts_.size(),
          .stride = stride_,
          .positions = positions_.span().data(),
          .forces = force_sums_.span().data(),
          .alarms = alarms_.span().data()};
}

void Step::throw_any_fault() {
  fence();
  const Alarms& alarms = alarms_.span()[0];
  const auto culprit = [&](int raised, std::uint64_t id) {
    return state_->comm.least(raised != 0 ? std::optional(id) : std::nullopt);
  };
  const auto overlapping = culprit(alarms.overlap, alarms.overlapping_id);
  const auto fast = culprit(alarms.too_fast, alarms.fast_id);
  if (overlapping && state_->step == 0 && !stepped_) {
    throw InputError(fmt::format("atoms overlap at the start: near atom {}, two are closer than {}",
                                 *overlapping, closest_approach));
  }
  if (!overlapping && !fast) return;
  const std::string fault =
      overlapping
          ? fmt::format("atoms overlap: near atom {}, two are closer than {}", *overlapping,
                        closest_approach)
          : fmt::format("atom {} would move by {} or more in one step", *fast, longest_step);
  throw SharedError(
      fmt::format("after step {}: {}; time.dt = {} is too long, or the atoms are too "
                  "fast or started too close",
                  state_->step, fault, p_->dt));
}

void Step::settle() {
  throw_any_fault();
  if (lists_fresh_ || state_->comm.size() == 1) return;
  rebuild();
  find_forces(pair_sums_.has_value(), /*votes=*/false);
}

const PairSums& Step::pair_sums() {
  if (!pair_sums_) {
    clear_forces(atoms());
    find_forces(/*measure=*/true, /*votes=*/false);
  }
  return *pair_sums_;
}

Step::Step(const Parameters& p, State& state)
    : p_(&p),
      state_(&state),
      ghosts_(
          state.comm.get(), state.domain, state.blocks,
          {p.reach(), Forces::half_lists, state.exchange_settings().gpu_aware, &state.halo_log}),
      forces_(p, {state.domain, state.block}),
      vote_(state.comm, vote_count,
            find_protocol(state.exchange_settings().protocol).uses_windows) {
  alarms_.span()[0] = {};
  build_lists();
  find_forces(/*measure=*/true, /*votes=*/false);
  throw_any_fault();
}

}  // namespace godwit::md
