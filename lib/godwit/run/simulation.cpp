#include "godwit/run/simulation.hpp"

#include <fmt/core.h>

#include <utility>

#include "godwit/comm/errors.hpp"
#include "godwit/run/memory.hpp"
#include "godwit/run/verify.hpp"

namespace godwit {

Simulation::Simulation(const Communicator& comm, Problem problem)
    : problem_(std::move(problem)),
      state_(comm, problem_.domain, Decomposition(problem_.domain.box(), comm.size()),
             problem_.model->schema(), problem_.exchange),
      diagnostics_(comm, *problem_.model) {
  const Model& model = *problem_.model;
  const Schema schema = model.schema();
  const Footprint whole(model, schema, problem_.domain.box());
  const std::string cause = whole.particles > whole.grid ? problem_.locate("particles", "count")
                                                         : problem_.locate("domain", "cells");
  require_memory(comm, cause, Footprint(model, schema, state_.block).total());
  comm.agree<InputError>([&] {
    try {
      state_.allocate(schema, static_cast<std::int64_t>(model.expected_particles(state_.block)));
    } catch (const std::exception& error) {
      throw InputError(fmt::format("{}: on rank {}, {}", cause, comm.rank(), error.what()));
    }
  });
}

void Simulation::initialize() {
  problem_.model->initialize(state_);
  problem_.model->attach(state_);
  state_.phases.clear();
  state_.sent = 0;
  submit();
}

Summary Simulation::advance() {
  try {
    problem_.model->step(state_);
  } catch (const SharedError&) {
    throw;
  } catch (const std::exception& error) {
    throw std::runtime_error(fmt::format("step {}: {}", state_.step + 1, error.what()));
  }
  ++state_.step;
  return state_.phases("diagnostics", [&] { return submit().value(); });
}

Summary Simulation::finish() { return diagnostics_.collect().value(); }

std::optional<Summary> Simulation::submit() {
  const std::int64_t every = problem_.diagnostics_every;
  const bool first_or_last = state_.step == 0 || state_.step == problem_.steps;
  return diagnostics_.submit(state_, first_or_last || (every > 0 && state_.step % every == 0));
}

std::vector<Check> Simulation::checks(std::uint64_t digest) const {
  std::vector<Check> all = check_particles(state_);
  for (Check& check : problem_.model->checks(state_)) all.push_back(std::move(check));
  if (problem_.expected_digest && state_.step == problem_.steps) {
    all.push_back({"expected_digest", digest == *problem_.expected_digest ? 0.0 : 1.0, 0});
  }
  return all;
}

}  // namespace godwit
