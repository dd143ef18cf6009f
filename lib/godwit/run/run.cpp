#include "godwit/run/run.hpp"

#include <fmt/format.h>

#include <exception>
#include <utility>

#include "godwit/comm/errors.hpp"
#include "godwit/run/finished.hpp"
#include "godwit/run/overview.hpp"
#include "godwit/run/progress.hpp"
#include "godwit/run/report.hpp"
#include "godwit/run/stop.hpp"

namespace godwit {
namespace {

void say(const Communicator& comm, const std::string& text) {
  if (comm.rank() == 0) godwit::say(text);
}

/// The time loop. Returns the summary of the last step.
Summary take_steps(Simulation& simulation, StepTimer& timer, Output& output) {
  const State& state = simulation.state();
  std::optional<Progress> progress;
  if (state.comm.rank() == 0) progress.emplace(state.step, simulation.problem().steps);
  StopRequest stop_requested(simulation.problem().wall_limit);
  Summary last{};
  const auto record = [&](const std::optional<Summary>& summary) {
    if (!summary) return;
    last = *summary;
    output.record(last);
    if (progress) progress->update(last);
  };

  while (!simulation.done()) {
    const std::int64_t step = state.step + 1;
    try {
      record(
          timer.advance(simulation, stop_requested(output.checkpoint_time()) || output.failed()));
      if (output.files_due() || simulation.done() || !simulation.problem().output.track.empty()) {
        timer.wait_for_device();
      }
      if (output.files_due() || simulation.done()) simulation.settle();
      if (output.files_due()) record(simulation.collect());
      output.write();
    } catch (const SharedError&) {
      output.finish_files();  // An earlier step's files are still good.
      throw;
    } catch (const std::exception& error) {
      throw std::runtime_error(fmt::format("step {}: {}", step, error.what()));
    }
  }
  output.finish_files();
  record(simulation.collect());
  return last;
}

bool repeat_verdict(const Communicator& comm, const FinishedRun& finished) {
  say(comm, fmt::format("The run has already finished, and its files stay as they are\n"
                        "Digest: {}\n{}\n",
                        finished.digest, verdict(finished.passed)));
  return finished.passed;
}

bool run_to_verdict(Simulation& simulation, std::optional<std::string> restart) {
  const Communicator& comm = simulation.state().comm;
  const Problem& problem = simulation.problem();
  Output output(simulation);
  say(comm, banner(comm, problem, simulation.state().blocks) + '\n');

  std::optional<FinishedRun> finished;
  if (restart == "latest") {
    finished = find_finished_run(comm, problem);
    // A checkpoint of the last step is read all the same, so that a damaged one is replaced.
    if (finished && !output.has_file(checkpoints_name, problem.steps) &&
        output.same_particle_file()) {
      return repeat_verdict(comm, *finished);
    }
    restart = output.latest();
  }

  const Stopwatch watch;
  const auto checkpoint = simulation.start(restart);
  const double start_seconds = watch.seconds();
  const std::int64_t first_step = simulation.state().step;
  if (checkpoint) {
    say(comm, fmt::format("Restarted at step {} from {}\n", first_step, checkpoint->string()));
  } else if (restart) {
    say(comm, "There is no checkpoint, so the run starts at step 0\n");
  }
  if (finished && checkpoint && first_step == problem.steps &&
      (problem.output.snapshot_every == 0 || output.has_file(snapshots_name, first_step))) {
    return repeat_verdict(comm, *finished);
  }

  StepTimer timer(problem.steps - first_step);
  output.begin(checkpoint, start_seconds, timer);
  const Summary last = take_steps(simulation, timer, output);
  if (const auto& failure = simulation.diagnostics().failure()) {
    say(comm,
        fmt::format("Ended at step {}, since the check {} has failed\n", last.step, failure->name));
  } else if (last.step < simulation.problem().steps) {
    say(comm,
        fmt::format("Stopped at step {} with a checkpoint; --restart latest goes on\n", last.step));
  }

  const Report report(simulation, last, output.totals());
  say(comm, report.table());
  output.write_report(comm.rank() == 0 ? report.yaml(problem) : "");
  // Last, so that no error can follow it.
  say(comm, fmt::format("{}\n", verdict(report.passed())));
  return report.passed();
}

}  // namespace

bool run(const Communicator& comm, Problem problem, const std::optional<std::string>& restart) {
  // Only now can MPI be asked about GPU memory: `godwit check` may run where there is no GPU.
  naming<InputError>(problem.locate("exchange.gpu_aware"), [&] {
    const bool has_halo = !problem.model->schema().meshes.empty();
    choose_transport(
        comm, problem.exchange.gpu_aware,
        has_halo ? Protocol::Memory::device : find_protocol(problem.exchange.protocol).memory);
  });
  std::exception_ptr failure;
  {
    Simulation simulation(comm, std::move(problem));
    try {
      return run_to_verdict(simulation, restart);
    } catch (const SharedError&) {
      // While an exception is in flight, owners leave their collectives alone. Here all ranks are
      // together, so requests can be completed and windows freed, as `MPI_Finalize` requires.
      failure = std::current_exception();
    }
  }
  std::rethrow_exception(failure);
}

}  // namespace godwit
