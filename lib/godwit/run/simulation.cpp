#include "godwit/run/simulation.hpp"

#include <fmt/format.h>

#include <utility>

#include "godwit/comm/errors.hpp"
#include "godwit/io/memory.hpp"
#include "godwit/run/footprint.hpp"
#include "godwit/run/output_folder.hpp"
#include "godwit/run/restart.hpp"
#include "godwit/run/verify.hpp"

namespace godwit {

Simulation::Simulation(const Communicator& comm, Problem problem)
    : problem_(std::move(problem)),
      state_(comm, problem_.domain, problem_.initial_blocks(), problem_.model->schema(),
             problem_.exchange, problem_.model->longest_move()),
      diagnostics_(comm, *problem_.model, state_.history,
                   find_protocol(problem_.exchange.protocol).uses_windows),
      balancing_(problem_, state_),
      memory_(comm) {
  const Model& model = *problem_.model;
  state_.phases.exact = problem_.gpu.exact_phases;
  state_.tiled_deposits = problem_.gpu.tiled_deposits;
  const bool clumped =
      balancing_.fit(state_,
                     balancing_.sample(state_, model.particle_count(), /*run=*/8,
                                       [&](std::int64_t first, std::int64_t count) {
                                         return model.start_positions(first, count);
                                       }),
                     problem_.steps);

  const Schema schema = model.schema();
  const Footprint whole(model, schema, problem_.domain, problem_.domain.box());
  const Footprint mine(model, schema, problem_.domain, state_.block, problem_.exchange);
  const std::string cause =
      problem_.locate(whole.particles > whole.grid ? model.hints().count_key : "domain.cells");
  require_device_memory(comm, cause, mine.total());
  // Other ranks or programs may hold some of a GPU's memory, which only an allocation shows.
  comm.agree<InputError>([&] {
    try {
      // A rank's share of a clump will swing. A CPU's spare room costs nothing until it is used,
      // and saves copying the store when it grows.
      state_.allocate(model.expected_particles(state_.block) * (clumped && !on_gpu ? 2 : 1));
      const Buffer<std::byte> trial("working memory", static_cast<std::int64_t>(mine.scratch));
    } catch (const std::exception& error) {
      throw InputError(fmt::format("{}: on rank {}, {}", cause, comm.rank(), error.what()));
    }
  });
}

std::optional<fs::path> Simulation::start(const std::optional<std::string>& restart) {
  std::optional<fs::path> checkpoint;
  if (restart) {
    checkpoint =
        restore(*restart, problem_.output.dir / checkpoints_name, problem_, state_, balancing_);
  }
  if (!checkpoint) {
    problem_.require_sound_start();
    problem_.model->initialize(state_);
  }
  state_.phases.clear();  // What the start has pushed and sent belongs to no step.
  state_.sent = {};
  state_.history.prepare(problem_.model->signals().size(), state_.step, problem_.steps);
  problem_.model->attach(state_);
  diagnostics_.submit(state_, {.measure = true, .cost = balancing_.cost(state_)});
  state_.migration_log.enabled = state_.halo_log.enabled = problem_.output.traffic;
  last_timeline_step_ = state_.step + problem_.output.timeline_steps;
  memory_.sample();
  return checkpoint;
}

std::optional<Summary> Simulation::advance(bool wish_to_stop) {
  const std::int64_t step = state_.step + 1;
  // The ranks' timelines start together.
  if (step <= last_timeline_step_ && state_.phases.events().empty()) MPI_Barrier(state_.comm.get());
  state_.phases.record(step <= last_timeline_step_ ? std::optional(step) : std::nullopt);
  balancing_.prepare_step(state_);
  state_.will_be_measured = problem_.due(step, problem_.output.diagnostics_every);
  const Stopwatch watch;
  problem_.model->step(state_);
  state_.step = step;
  const double seconds = watch.seconds();

  Phases::Scope phase(state_.phases, "diagnostics");
  const auto previous = diagnostics_.collect();
  stopped_ = diagnostics_.stop_wished();
  phase.change_to("balance");
  memory_.note_often();
  balancing_.follow(state_, *problem_.model, diagnostics_.load(), problem_.steps - step);
  phase.change_to("diagnostics");
  const bool measure = stopped_ || diagnostics_.failure() || state_.will_be_measured;
  diagnostics_.submit(state_, {measure, wish_to_stop, balancing_.cost(state_), seconds});
  memory_.note_often();
  state_.trim();
  return previous;
}

void Simulation::settle() {
  Phases of_steps = std::exchange(state_.phases, {});  // Its time belongs to no step.
  problem_.model->settle(state_);
  state_.phases = std::move(of_steps);
}

std::vector<Check> Simulation::checks(std::uint64_t digest) const {
  std::vector<Check> all = check_particles(state_);
  for (Check& check : problem_.model->checks(state_)) all.push_back(std::move(check));
  if (const std::optional<Check>& failure = diagnostics_.failure()) {
    std::erase_if(all, [&](const Check& check) { return check.name == failure->name; });
    all.push_back(*failure);
  }
  if (problem_.expected.digest && state_.step == problem_.steps) {
    all.push_back({"expected_digest", digest == *problem_.expected.digest ? 0.0 : 1.0, 0});
  }
  return all;
}

}  // namespace godwit
