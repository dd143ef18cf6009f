#include "bench.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "godwit/comm/errors.hpp"
#include "godwit/comm/reduction.hpp"
#include "godwit/device/phases.hpp"
#include "godwit/grid/field.hpp"
#include "godwit/grid/halo.hpp"
#include "godwit/io/memory.hpp"
#include "godwit/particles/particles.hpp"

using namespace godwit;

namespace {

template <class Work>
double median_seconds(const Communicator& comm, int repeats, const Work& work) {
  std::vector<double> seconds(warm_up_rounds + repeats);
  for (double& taken : seconds) {
    const Stopwatch watch;
    work();
    fence();
    taken = watch.seconds();
  }
  return slowest_median(comm, seconds);
}

bool report(const Communicator& comm, const Tally& wrong, const std::string& figures) {
  const std::int64_t count = all_reduce(comm, wrong).count();
  if (comm.rank() == 0) {
    fmt::print("{}{}\n", figures, count == 0 ? "" : fmt::format(" FAILED: {} wrong values", count));
  }
  return count == 0;
}

}  // namespace

double slowest_median(const Communicator& comm, std::vector<double> seconds) {
  seconds.erase(seconds.begin(), seconds.begin() + warm_up_rounds);
  MPI_Allreduce(MPI_IN_PLACE, seconds.data(), static_cast<int>(seconds.size()), MPI_DOUBLE, MPI_MAX,
                comm.get());
  const auto middle = seconds.begin() + std::ssize(seconds) / 2;
  std::nth_element(seconds.begin(), middle, seconds.end());
  return *middle;
}

BenchOutput::BenchOutput(const Communicator& comm, const std::string& csv_path)
    : writes_(comm.rank() == 0) {
  comm.agree<InputError>([&] {
    if (writes_ && !csv_path.empty()) csv_file_.emplace(csv_path, "w");
  });
}

void BenchOutput::print(const std::string& text) const {
  if (writes_) say(text);
}

void BenchOutput::finish(const std::string& csv) {
  if (csv_file_) {
    csv_file_->write(csv);
    csv_file_->flush();
  } else {
    print('\n' + csv);
  }
}

bool HaloBench::run(const Communicator& comm) const {
  const Axis axis(cells, 0, cells, Boundary::periodic);
  const Domain domain{{axis, axis, axis}};
  const Box grid = domain.box();
  if (comm.size() > grid.volume()) throw InputError("--cells: there are more ranks than cells");
  const Decomposition blocks(grid, comm.size());
  const Box block = blocks.block(comm.rank());
  const Int3 widths = on_every_axis(width);
  require_device_memory(comm, "--cells",
                        8.0 * components * static_cast<double>(block.grown(widths).volume()));

  const Field<double> field("bench", block, widths, components);
  const FieldView<double> values = field.view();
  const Exec exec;
  Halo halo(comm.get(), blocks, {.ghosts = {widths}, .use_window = use_window},
            values.kokkos_view());

  // Each cell holds its index in the periodic grid, so that every ghost can be checked.
  const int side = cells;
  const auto label = KOKKOS_LAMBDA(Int3 cell, int component) {
    for (int d = 0; d < 3; ++d) cell[d] = (cell[d] % side + side) % side;
    return static_cast<double>(grid.index(cell) + component);
  };
  for_each_cell(
      "bench:label", block, KOKKOS_LAMBDA(const Int3& cell) {
        for (int c = 0; c < values.components; ++c) values(cell, c) = label(cell, c);
      });
  const double fill = median_seconds(comm, repeats, [&] {
    halo.start_fill(exec);
    halo.finish_fill(exec);
  });
  const Tally wrong = tally_cells(
      "bench:check", values.stored, KOKKOS_LAMBDA(const Int3& cell) {
        const int c = values.components - 1;
        return Tally::of(values(cell, c) == label(cell, c) ? 0 : 1);
      });
  const double sum = median_seconds(comm, repeats, [&] {
    halo.start_sum(exec);
    halo.finish_sum(exec);
  });
  return report(comm, wrong, fmt::format("fill_us={:.1f} sum_us={:.1f}", 1e6 * fill, 1e6 * sum));
}

// On the same store as a run's, so that the floor has the same pages and alignment.
bool FloorBench::run(const Communicator& comm) const {
  const Species species{"floor", {{"velocity", 3}}};
  const std::int64_t count = (particles + comm.rank()) / comm.size();
  require_device_memory(comm, "--particles", Particles::bytes(species, static_cast<double>(count)));
  Particles store(species);
  store.resize(count);
  const Columns p = store.columns();
  for_each_independent(
      "bench:start", count, KOKKOS_LAMBDA(std::int64_t i) {
        p.set_vector(position_column, i, {0, 0, 0});
        p.set_vector(first_attribute_column, i, {1, 1, 1});
      });
  const auto step = KOKKOS_LAMBDA(std::int64_t i) {
    for (int d = 0; d < 3; ++d) p(position_column + d, i) += p(first_attribute_column + d, i);
  };
  const double seconds =
      median_seconds(comm, steps, [&] { for_each_independent("bench:floor", count, step); });
  const double distance = warm_up_rounds + steps;
  const Tally wrong = tally(
      "bench:check", count, KOKKOS_LAMBDA(std::int64_t i) {
        return Tally::of(p(position_column, i) == distance ? 0 : 1);
      });
  return report(
      comm, wrong,
      fmt::format("particle_steps_per_s={:.4g}", static_cast<double>(particles) / seconds));
}
