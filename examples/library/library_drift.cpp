// A particle code with its own Views and Cartesian communicator, which uses Godwit only to move
// particles and ghost cells. Particles drift through a periodic cube of unit cells. After the timed
// steps, they deposit their density on the grid. docs/library.md explains each call.
#include <Kokkos_Random.hpp>
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <godwit/core.hpp>
#include <vector>

namespace {

using Exec = Kokkos::DefaultExecutionSpace;
using Range = Kokkos::RangePolicy<Exec, Kokkos::IndexType<long>>;

struct Particles {
  long count;  // The Views may be longer.
  Kokkos::View<double* [3]> x{"x", static_cast<std::size_t>(count)};
  Kokkos::View<double* [3]> v{"v", static_cast<std::size_t>(count)};
  Kokkos::View<double*> weight{"weight", static_cast<std::size_t>(count)};
  Kokkos::View<long*> id{"id", static_cast<std::size_t>(count)};
};

void scatter(const Particles& p, const godwit::Box& block, double speed, int rank) {
  const Kokkos::Random_XorShift64_Pool<Exec> pool(rank + 1);
  Kokkos::parallel_for(
      "scatter", Range(0, p.count), KOKKOS_LAMBDA(long i) {
        auto random = pool.get_state();
        for (int d = 0; d < 3; ++d) {
          p.x(i, d) = random.drand(block.lower[d], block.upper[d]);
          p.v(i, d) = random.drand(-speed, speed);
        }
        p.weight(i) = 1;
        p.id(i) = rank * p.count + i;
        pool.free_state(random);
      });
}

void drift(const Particles& p) {
  Kokkos::parallel_for(
      "drift", Range(0, p.count), KOKKOS_LAMBDA(long i) {
        for (int d = 0; d < 3; ++d) p.x(i, d) += p.v(i, d);
      });
}

// Shares each particle's weight among the eight nodes round it. Node (i, j, k) is the lower corner
// of the cell of that index, so the upper nodes of a block's last cells are ghosts. Returns the sum
// over this rank's own nodes.
double deposit(const Particles& p, MPI_Comm comm, const godwit::Decomposition& blocks, int rank) {
  const godwit::Box block = blocks.block(rank);
  const godwit::Box stored = block.grown({1, 1, 1});
  const Kokkos::View<double***> density("density", stored.extent(0), stored.extent(1),
                                        stored.extent(2));
  godwit::Halo halo(comm, blocks, {.ghosts = {.width = {1, 1, 1}}}, density);
  Kokkos::parallel_for(
      "deposit", Range(0, p.count), KOKKOS_LAMBDA(long i) {
        for (int corner = 0; corner < 8; ++corner) {
          godwit::Int3 node{};
          double share = p.weight(i);
          for (int d = 0; d < 3; ++d) {
            const int cell = static_cast<int>(p.x(i, d));
            const int upper = corner >> d & 1;
            node[d] = cell + upper - stored.lower[d];
            share *= upper == 1 ? p.x(i, d) - cell : cell + 1 - p.x(i, d);
          }
          Kokkos::atomic_add(&density(node[0], node[1], node[2]), share);
        }
      });
  halo.start_sum(Exec());
  halo.finish_sum(Exec());
  double sum = 0;
  Kokkos::parallel_reduce(
      "sum", Range(0, block.volume()),
      KOKKOS_LAMBDA(long n, double& partial) {
        const godwit::Int3 cell = block.cell(n);
        partial += density(cell[0] - stored.lower[0], cell[1] - stored.lower[1],
                           cell[2] - stored.lower[2]);
      },
      sum);
  return sum;
}

void run(int cells, double particles, double speed, int steps) {
  int ranks = 0;
  int rank = 0;
  godwit::Int3 shape{};
  const godwit::Int3 periodic{1, 1, 1};
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  MPI_Dims_create(ranks, 3, shape.data());
  MPI_Cart_create(MPI_COMM_WORLD, 3, shape.data(), periodic.data(), 0, &comm);
  MPI_Comm_rank(comm, &rank);

  const godwit::Axis axis(cells, 0, cells, godwit::Boundary::periodic);
  const auto blocks = godwit::Decomposition::from_cartesian(comm, {cells, cells, cells});
  godwit::Router router(comm, {{axis, axis, axis}}, blocks);
  godwit::Distributor distributor(comm);

  Particles p{static_cast<long>(particles) / ranks};
  scatter(p, blocks.block(rank), speed, rank);
  std::vector<double> seconds(steps);
  for (double& step : seconds) {
    const double start = MPI_Wtime();
    drift(p);
    const auto leavers = router.leavers(Exec(), p.count, p.x);
    const auto destinations = router.destinations(Exec(), leavers, p.x);
    p.count = distributor.migrate(Exec(), p.count, leavers, destinations, p.x, p.v, p.weight, p.id);
    Kokkos::fence();
    step = MPI_Wtime() - start;
  }

  double weight = deposit(p, comm, blocks, rank);
  MPI_Allreduce(MPI_IN_PLACE, &weight, 1, MPI_DOUBLE, MPI_SUM, comm);
  MPI_Allreduce(MPI_IN_PLACE, &p.count, 1, MPI_LONG, MPI_SUM, comm);
  MPI_Allreduce(MPI_IN_PLACE, seconds.data(), steps, MPI_DOUBLE, MPI_MAX, comm);
  std::sort(seconds.begin(), seconds.end());
  if (rank == 0) {
    std::printf("particles=%ld weight_on_grid=%.3f particle_steps_per_s=%.4g\n", p.count, weight,
                static_cast<double>(p.count) / seconds[steps / 2]);
  }
  MPI_Comm_free(&comm);
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  Kokkos::initialize(argc, argv);
  const auto argument = [&](int k) { return argc == 5 ? std::strtod(argv[k], nullptr) : 0; };
  const bool usable = argument(1) >= 1 && argument(2) >= 0 && argument(4) >= 1;
  if (usable)
    run(static_cast<int>(argument(1)), argument(2), argument(3), static_cast<int>(argument(4)));
  if (!usable) std::fputs("usage: library_drift CELLS PARTICLES SPEED STEPS\n", stderr);
  Kokkos::finalize();
  MPI_Finalize();
  return usable ? 0 : 2;
}
