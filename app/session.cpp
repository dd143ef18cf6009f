#include <fmt/format.h>
#include <mpi.h>

#include <cstdio>
#include <exception>

#include "commands.hpp"
#include "godwit/comm/errors.hpp"
#include "godwit/device/backend.hpp"
#include "godwit/io/files.hpp"
#include "godwit/io/hdf5.hpp"
#include "godwit/main.hpp"
#include "godwit/run/stop.hpp"

namespace {

constexpr int failure = 1;
constexpr int bad_input = 2;

/// Only the main thread calls MPI. The one that writes files does not, so with Open MPI, which has
/// such threads of its own and takes locks in every call at any higher level, the lowest serves.
#ifdef OPEN_MPI
constexpr int thread_level = godwit::one_thread ? MPI_THREAD_SINGLE : MPI_THREAD_FUNNELED;
#else
constexpr int thread_level = MPI_THREAD_FUNNELED;
#endif

/// The one catch. An error that all ranks share is printed once. One rank's own ends the job,
/// since the others would wait for that rank for ever.
int execute_or_explain(int argc, char** argv, const std::vector<godwit::ModelEntry>& models,
                       const std::vector<godwit::Protocol>& protocols) {
  const godwit::Communicator world(MPI_COMM_WORLD);
  KokkosSession kokkos(argc, argv);
  try {
    world.agree<godwit::SharedError>([&] {
      for (const godwit::Protocol& protocol : protocols) godwit::register_protocol(protocol);
    });
    return execute(world, kokkos, models) ? 0 : failure;
  } catch (const godwit::SharedError& error) {
    if (world.rank() == 0) godwit::say(fmt::format("godwit: error: {}\n", error.what()), stderr);
    return dynamic_cast<const godwit::InputError*>(&error) != nullptr ? bad_input : failure;
  } catch (const std::exception& error) {
    std::fflush(stdout);
    godwit::say(fmt::format("godwit: error on rank {}: {}\n", world.rank(), error.what()), stderr);
    if (world.size() > 1) MPI_Abort(MPI_COMM_WORLD, failure);
    return failure;
  }
}

}  // namespace

int godwit::main(int argc, char** argv, const std::vector<ModelEntry>& models,
                 const std::vector<Protocol>& protocols) {
  godwit::catch_stop_signals();  // First, since a large job takes a while to start.
  godwit::h5::start();
  int provided = 0;
  MPI_Init_thread(&argc, &argv, thread_level, &provided);
  godwit::catch_stop_signals();  // MPICH has taken SIGUSR1 for itself.
  const int status = execute_or_explain(argc, argv, models, protocols);
  // A launcher kills the job when the first rank exits with an error, so all must have printed.
  std::fflush(stdout);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
  return status;
}
