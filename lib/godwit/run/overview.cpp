#include "godwit/run/overview.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "godwit/device/memory.hpp"
#include "godwit/run/build_info.hpp"
#include "godwit/run/footprint.hpp"

namespace godwit {
namespace {

std::string shape(const Box& box) {
  return fmt::format("{} x {} x {}", box.extent(0), box.extent(1), box.extent(2));
}

}  // namespace

Overview::Overview(const Problem& problem, const Decomposition& blocks) {
  const Model& model = *problem.model;
  const Schema schema = model.schema();
  const Box grid = problem.domain.box();
  Box smallest = blocks.block(0);
  Box largest = smallest;
  double most_bytes = 0;
  blocks.for_each_overlap(grid, [&](int /*rank*/, const Box& block) {
    if (block.volume() < smallest.volume()) smallest = block;
    if (block.volume() > largest.volume()) largest = block;
    const double bytes = Footprint(model, schema, problem.domain, block).total();
    most_bytes = std::max(most_bytes, bytes);
    total_bytes += bytes;
  });
  text = fmt::format(
      "  model     {}: {} cells, {} particles, {} steps of {:.6g}\n"
      "  ranks     {}\n"
      "  blocks    {}{} cells{}\n"
      "  memory    about {} in all, {} in the fullest of those blocks\n",
      problem.model_name, shape(grid), model.particle_count(), problem.steps, model.dt(),
      blocks.ranks(), smallest == largest ? "" : shape(smallest) + " to ", shape(largest),
      problem.balance && blocks.ranks() > 1 ? ", until balancing moves them" : "",
      format_bytes(total_bytes), format_bytes(most_bytes));
}

std::string banner(const Problem& problem, const Decomposition& blocks) {
  const BuildInfo build = build_info();
  return fmt::format(
      "Godwit {} ({})\n{}"
      "  back end  {} on {}\n"
      "  exchange  {} over {}{}\n"
      "  output    {}\n",
      build.version, build.commit, Overview(problem, blocks).text, build.kokkos, device_name(),
      problem.exchange.protocol, build.mpi,
      problem.exchange.transport == Transport::staged ? ", staged through host memory" : "",
      problem.output.dir.string());
}

}  // namespace godwit
