#include "godwit/run/overview.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "godwit/domain/reach.hpp"
#include "godwit/io/memory.hpp"
#include "godwit/run/build_info.hpp"
#include "godwit/run/footprint.hpp"
#include "godwit/run/hardware.hpp"
#include "godwit/run/leaving_fraction.hpp"

namespace godwit {
namespace {

std::string shape(const Box& box) {
  return fmt::format("{} x {} x {}", box.extent(0), box.extent(1), box.extent(2));
}

/// Of an even sample of the ranks, if they are many.
std::string describe_neighbours(const Domain& domain, const Decomposition& blocks,
                                const Int3& ghost_width) {
  const Partition sample{blocks.ranks(), std::min(blocks.ranks(), 512)};
  const Int3 reach = per_axis([&](int d) { return std::max(ghost_width[d], 1); });
  int most = 0;
  double sum = 0;
  for (int k = 0; k < sample.ranks; ++k) {
    const int count =
        static_cast<int>(
            ranks_near(domain, blocks, blocks.block(static_cast<int>(sample.begin(k))), reach)
                .size()) -
        1;
    most = std::max(most, count);
    sum += count;
  }
  return fmt::format(
      "{:.3g} neighbours each on average, and up to {}{}", sum / sample.ranks, most,
      sample.ranks < blocks.ranks() ? fmt::format(", in a sample of {}", sample.ranks) : "");
}

/// Collective. The banner's line on why `auto` gives MPI no GPU memory, if a rank has a reason.
std::string explain_host_copies(const Communicator& comm, GpuAware setting) {
  if (!on_gpu || setting != GpuAware::automatic) return {};
  const GpuSupport& support = mpi_gpu_support();
  const auto rank = comm.least(
      support.answer == GpuSupport::yes ? std::nullopt : std::optional<std::uint64_t>(comm.rank()));
  if (!rank) return {};
  return fmt::format("            on rank {}, {}\n", *rank,
                     comm.broadcast(support.reason, static_cast<int>(*rank)));
}

}  // namespace

Overview::Overview(const Problem& problem, const Decomposition& blocks) {
  const Model& model = *problem.model;
  const Schema schema = model.schema();
  const Box grid = problem.domain.box();
  Box smallest = blocks.block(0);
  Box largest = smallest;
  blocks.for_each_overlap(grid, [&](int /*rank*/, const Box& block) {
    if (block.volume() < smallest.volume()) smallest = block;
    if (block.volume() > largest.volume()) largest = block;
    const double bytes = Footprint(model, schema, problem.domain, block, problem.exchange).total();
    most_bytes = std::max(most_bytes, bytes);
    total_bytes += bytes;
  });
  text = fmt::format(
      "  model     {}: {} cells, {} particles, {} steps of {:.6g}\n"
      "  ranks     {}, with {}\n"
      "  blocks    {}{} cells{}\n"
      "  memory    about {} in all, {} in the fullest of those blocks\n",
      problem.model_name, shape(grid), model.particle_count(), problem.steps, model.dt(),
      blocks.ranks(), describe_neighbours(problem.domain, blocks, schema.ghost_width),
      smallest == largest ? "" : shape(smallest) + " to ", shape(largest),
      problem.balance && blocks.ranks() > 1 ? ", until balancing moves them" : "",
      format_bytes(total_bytes), format_bytes(most_bytes));
  text += describe_leaving_fraction(problem, blocks);
}

std::string banner(const Communicator& comm, const Problem& problem, const Decomposition& blocks) {
  const Hardware hardware = gather_hardware(comm);
  const Transport transport = choose_transport(comm, problem.exchange.gpu_aware,
                                               find_protocol(problem.exchange.protocol).memory);
  const std::string reason = explain_host_copies(comm, problem.exchange.gpu_aware);
  if (comm.rank() != 0) return {};
  const BuildInfo build = build_info();
  return fmt::format(
      "Godwit {} ({})\n{}"
      "  back end  {} on {}\n{}"
      "  exchange  {} over {}{}\n{}"
      "  output    {}\n",
      build.version, build.commit, Overview(problem, blocks).text, build.kokkos, hardware.device,
      hardware.text(), problem.exchange.protocol, build.mpi,
      transport == Transport::through_host ? ", through host memory" : "", reason,
      problem.output.dir.string());
}

}  // namespace godwit
