#include "godwit/run/run.hpp"

#include <fmt/core.h>

#include <optional>
#include <utility>

#include "godwit/comm/errors.hpp"
#include "godwit/run/output_folder.hpp"
#include "godwit/run/overview.hpp"
#include "godwit/run/progress.hpp"
#include "godwit/run/report.hpp"

namespace godwit {
namespace {

/// The first rank's folder, and null on the others.
std::unique_ptr<OutputFolder> open_folder(const Simulation& simulation) {
  const Communicator& comm = simulation.state().comm;
  const Problem& problem = simulation.problem();
  std::unique_ptr<OutputFolder> folder;
  comm.agree<InputError>([&] {
    if (comm.rank() != 0) return;
    try {
      folder = std::make_unique<OutputFolder>(problem.output_dir,
                                              simulation.diagnostics().quantity_names());
    } catch (const std::exception& error) {
      throw InputError(fmt::format("{}: {}", problem.locate("output", "dir"), error.what()));
    }
  });
  return folder;
}

/// The time loop. Returns the summary of the last step.
Summary take_steps(Simulation& simulation, StepTimer& timer, OutputFolder* folder) {
  const State& state = simulation.state();
  std::optional<Progress> progress;
  if (folder != nullptr) progress.emplace(state.step, simulation.problem().steps);
  const auto record = [&](const Summary& summary) {
    if (folder != nullptr && summary.measured) folder->add_row(summary);
    if (progress) progress->update(summary);
    return summary;
  };

  while (state.step < simulation.problem().steps) record(timer.advance(simulation));
  return record(simulation.finish());
}

}  // namespace

bool run(const Communicator& comm, Problem problem) {
  Simulation simulation(comm, std::move(problem));
  const auto folder = open_folder(simulation);
  if (folder) {
    fmt::print("{}", banner(simulation.problem(), simulation.state().blocks));
    if (const auto& previous = folder->previous()) {
      fmt::print("An earlier run's files were moved to {}\n", previous->string());
    }
    fmt::print("\n");
    std::fflush(stdout);
  }

  simulation.initialize();
  StepTimer timer(simulation.problem().steps);
  const Summary last = take_steps(simulation, timer, folder.get());

  const Report report(simulation, last, timer);
  comm.agree<SharedError>([&] {
    if (!folder) return;
    fmt::print("{}", report.table());
    std::fflush(stdout);
    folder->finish(report.yaml(simulation.problem()));
  });
  return report.passed();
}

}  // namespace godwit
