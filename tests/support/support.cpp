#include "support.hpp"

#include <algorithm>

#include "godwit/comm/errors.hpp"
#include "godwit/run/verify.hpp"

namespace godwit::test {

std::vector<Particle> on_host(const Particles& particles) {
  std::vector<double> words = to_host(particles.columns().words);
  Columns host = particles.columns();
  host.words = words;
  std::vector<Particle> list;
  list.reserve(particles.size());
  for (std::int64_t i = 0; i < particles.size(); ++i) {
    list.push_back({host.position(i), host.id(i), host.vector(first_attribute_column, i),
                    host(host.count - 1, i)});
  }
  return list;
}

std::vector<Particle> gather(const Communicator& comm, const Particles& particles) {
  std::vector<Particle> all = all_gather(comm, on_host(particles));
  std::sort(all.begin(), all.end(), [](const auto& a, const auto& b) { return a.id < b.id; });
  return all;
}

Domain make_domain(const Int3& cells, const Real3& lower, const Real3& upper,
                   const std::array<Boundary, 3>& boundary) {
  Domain domain;
  for (int d = 0; d < 3; ++d) domain.axes[d] = Axis(cells[d], lower[d], upper[d], boundary[d]);
  return domain;
}

Box uneven_block(const Communicator& comm) {
  const int place = comm.size() - 1 - comm.rank();
  if (comm.size() < 5) return {{0, place, 0}, {6, comm.rank() == 0 ? 6 : place + 1, 4}};
  const std::array<Box, 6> pinwheel{{{{0, 0, 0}, {4, 2, 4}},
                                     {{4, 0, 0}, {6, 4, 4}},
                                     {{2, 4, 0}, {6, 6, 4}},
                                     {{0, 2, 0}, {2, 6, 4}},
                                     {{2, 2, 0}, {4, 4, 4}},
                                     {}}};
  return pinwheel[std::min(place, 5)];
}

int owner_of(const Decomposition& blocks, const Int3& cell) {
  int owner = -1;
  blocks.for_each_overlap({cell, {cell[0] + 1, cell[1] + 1, cell[2] + 1}},
                          [&](int rank, const Box&) { owner = rank; });
  return owner;
}

Problem problem_from(const std::string& yaml, const std::vector<std::string>& overrides,
                     int ranks) {
  return read_problem(world(), {"test.yaml", yaml, overrides}, ranks);
}

std::string refusal(const std::string& yaml, const std::vector<std::string>& overrides, int ranks) {
  try {
    problem_from(yaml, overrides, ranks);
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

std::unique_ptr<Simulation> start(const std::string& yaml,
                                  const std::vector<std::string>& overrides) {
  const Communicator comm = world();
  Problem problem = problem_from(yaml, overrides, comm.size());
  if (problem.exchange.gpu_aware == GpuAware::automatic)
    problem.exchange.gpu_aware = usual_gpu_aware();
  auto simulation = std::make_unique<Simulation>(comm, std::move(problem));
  simulation->start();
  return simulation;
}

std::unique_ptr<Simulation> simulate(const std::string& yaml,
                                     const std::vector<std::string>& overrides) {
  auto simulation = start(yaml, overrides);
  while (simulation->state().step < simulation->problem().steps) simulation->advance();
  simulation->settle();
  return simulation;
}

std::string failed_checks(const Simulation& simulation) {
  std::string names;
  for (const Check& check : simulation.checks(compute_digest(simulation.state()))) {
    if (!check.passed()) names += (names.empty() ? "" : " ") + check.name;
  }
  return names;
}

}  // namespace godwit::test
