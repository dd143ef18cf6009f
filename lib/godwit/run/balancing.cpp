#include "godwit/run/balancing.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "godwit/comm/hash.hpp"
#include "godwit/run/rank_costs.hpp"

namespace godwit {
namespace {

/// With this many, a rank's load is known to about 1%.
constexpr std::int64_t start_samples_per_rank = 8192;

/// The first column of a species' velocity, or -1 if it has none with three components.
int find_velocity(const Species& species) {
  int column = first_attribute_column;
  for (const Attribute& attribute : species.attributes) {
    if (attribute.components == 3 && attribute.dimension == dimension::velocity) return column;
    column += attribute.components;
  }
  return -1;
}

/// One particle from each of `count` equal stretches of the store, with its position and velocity
/// in the model's units. It is drawn at random, since a regular stride could fall in with the order
/// of the particles.
std::span<const Tracer> draw_from(const Particles& particles, std::int64_t count, int velocity,
                                  MirroredBuffer<Tracer>& buffer) {
  const Partition stretches{particles.size(), static_cast<int>(count)};
  const Columns columns = particles.columns();
  return download(
      buffer, count, KOKKOS_LAMBDA(std::int64_t k) {
        const std::int64_t length = stretches.size(static_cast<int>(k));
        const auto i = stretches.begin(k) + static_cast<std::int64_t>(hash_id(k) % length);
        return Tracer{columns.position(i), velocity < 0 ? Real3{} : columns.vector(velocity, i),
                      static_cast<float>(length)};
      });
}

Real3 in_cells(const Domain& domain, const Real3& position) {
  return per_axis([&](int d) { return domain[d].coordinate(position[d]); });
}

}  // namespace

Balancing::Balancing(const Problem& problem, const State& state)
    : hints_(problem.model->hints()),
      costs_(rank_costs(state.comm, problem)),
      trigger_(costs_.step, guess_search_cost(hints_), problem.urgent_imbalance),
      urgent_start_(problem.urgent_imbalance.has_value()),
      may_glide_(hints_.step_can_rebalance && costs_.rebuild_cell == 0 &&
                 state.protocol_can_rebalance()) {
  if (problem.balance && state.comm.size() > 1) {
    planner_.emplace(state.comm, state.domain, *problem.balance, costs_);
  }
}

double Balancing::cost(const State& state) const {
  return static_cast<double>(state.particle_count()) + costs_.of_grid(state.block);
}

Real3 Balancing::guess_move(const Domain& domain, const Real3& position,
                            std::uint64_t number) const {
  const ConstantMoves moves =
      hints_.move_at ? ConstantMoves{hints_.move_at(position), {}}
                     : hints_.constant_moves.value_or(ConstantMoves{
                           {}, per_axis([&](int d) { return 2 * hints_.mean_move[d]; })});
  return per_axis([&](int d) {
    const double either_way = static_cast<double>(hash_id(3 * number + d) >> 11) * 0x1p-52 - 1;
    return (moves.mean[d] + either_way * moves.spread[d]) * domain[d].cells_per_length;
  });
}

std::vector<Tracer> Balancing::sample(const State& state, std::int64_t count, std::int64_t run,
                                      const Positions& positions) const {
  if (!planner_) return {};
  const Partition shares{count, state.comm.size()};
  const std::int64_t mine = shares.size(state.comm.rank());
  const Partition stretches{
      mine, static_cast<int>(std::min((mine + run - 1) / run, start_samples_per_rank / run))};
  std::vector<Tracer> tracers;
  for (int k = 0; k < stretches.ranks; ++k) {
    const std::int64_t length = std::min(run, stretches.size(k));
    const auto skip = static_cast<std::int64_t>(hash_id(k) % (stretches.size(k) - length + 1));
    std::int64_t number = shares.begin(state.comm.rank()) + stretches.begin(k) + skip;
    for (Real3 x : positions(number, length)) {
      for (int d = 0; d < 3; ++d) state.domain[d].fold(x[d]);
      tracers.push_back({in_cells(state.domain, x), guess_move(state.domain, x, number++),
                         static_cast<float>(stretches.size(k)) / static_cast<float>(length)});
    }
  }
  return tracers;
}

std::vector<Tracer> Balancing::sample_stores(const State& state, const Model& model) const {
  const Domain& domain = state.domain;
  const std::optional<Real3> longest = model.longest_move();
  const double dt = model.dt();
  std::vector<Tracer> tracers;
  MirroredBuffer<Tracer> buffer("samples", host_transport);
  for (const Particles& particles : state.species) {
    // The cost of a search should stay near that of a step, unless balance matters more than that.
    const double affordable =
        urgent_start_ ? 8192 : static_cast<double>(particles.size()) * hints_.particle_time / 512;
    const std::int64_t count = std::min(
        particles.size(), static_cast<std::int64_t>(std::clamp(affordable, 1024.0, 8192.0)));
    const int velocity = find_velocity(particles.species());
    for (const Tracer& drawn : draw_from(particles, count, velocity, buffer)) {
      // A proper velocity may exceed the speed of light, which the longest move does not.
      const auto move_along = [&](int d) {
        const double move = drawn.move[d] * dt;
        return (longest ? std::clamp(move, -(*longest)[d], (*longest)[d]) : move) *
               domain[d].cells_per_length;
      };
      tracers.push_back(
          {in_cells(domain, drawn.position),
           velocity < 0 ? guess_move(domain, drawn.position, tracers.size()) : per_axis(move_along),
           drawn.weight});
    }
  }
  return tracers;
}

bool Balancing::fit(State& state, std::span<const Tracer> tracers, std::int64_t steps_left) {
  if (!planner_) return false;
  plan_ = planner_->plan(tracers, state.blocks,
                         {.steps_left = steps_left,
                          .urgent = urgent_start_,
                          .may_glide = may_glide_,
                          .search_cost = guess_search_cost(hints_)});
  trigger_.placed(plan_ ? plan_->expected : Expectation{});
  if (plan_) state.move_to(plan_->blocks);
  return plan_.has_value();
}

void Balancing::prepare_step(State& state) {
  if (!plan_ || ++plan_step_ > plan_->glide_steps) return;
  state.phases("balance", [&] {
    // The plan's own blocks are always moved to. A glide then moves them on by whole cells.
    const auto shift = [&](std::int64_t step) {
      return plan_->glide.shift(static_cast<double>(step));
    };
    if (plan_step_ > 0 && shift(plan_step_) == shift(plan_step_ - 1)) return;
    next_ = plan_->glide.apply(plan_->blocks, plan_step_);
    if (plan_step_ > 0 && *next_ == state.blocks) next_.reset();
    if (next_) state.route_to(*next_);
  });
}

void Balancing::follow(State& state, Model& model, const Load& load, std::int64_t steps_left) {
  if (!planner_) return;
  const auto move_to = [&](Decomposition blocks) {
    const Stopwatch rebuild;
    state.move_to(std::move(blocks));
    model.attach(state);
    ++rebalances_;
    if (plan_step_ == 0) trigger_.moved(plan_->expected, state.comm.max(rebuild.seconds()));
  };
  if (next_) {
    move_to(*std::exchange(next_, std::nullopt));
    if (plan_step_ == 0) return;  // The load is still that of the old blocks.
  }

  const int delay = hints_.step_can_rebalance ? 1 : 0;
  std::optional<PlanRequest> request = trigger_.due(load, steps_left - delay);
  if (!request) return;
  request->delay = delay;
  request->may_glide = may_glide_;
  const Stopwatch search;
  plan_ = planner_->plan(sample_stores(state, model), state.blocks, *request);
  plan_step_ = -delay;
  trigger_.searched(state.comm.max(search.seconds()), plan_.has_value());
  if (plan_ && delay == 0) move_to(plan_->blocks);
}

}  // namespace godwit
