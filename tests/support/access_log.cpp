// Preloaded into a job, this writes a line for each read of an HDF5 file, each rank that is sent to
// for the first time, and each graph communicator, to the file that GODWIT_ACCESS_LOG names, with
// the process's rank after it.
#include <dlfcn.h>
#include <mpi.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <set>
#include <string>

namespace {

std::ofstream& access_log() {
  static std::ofstream file = [] {
    int rank = 0;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    std::ofstream opened(std::getenv("GODWIT_ACCESS_LOG") + std::to_string(rank));
    opened << std::unitbuf;  // A launcher kills the other ranks once one has failed.
    return opened;
  }();
  return file;
}

void note_partner(int rank, MPI_Comm comm) {
  static std::set<int> partners;
  if (rank == MPI_PROC_NULL) return;
  MPI_Group own = MPI_GROUP_NULL;
  MPI_Group world = MPI_GROUP_NULL;
  PMPI_Comm_group(comm, &own);
  PMPI_Comm_group(MPI_COMM_WORLD, &world);
  int partner = 0;
  PMPI_Group_translate_ranks(own, 1, &rank, world, &partner);
  PMPI_Group_free(&own);
  PMPI_Group_free(&world);
  if (partners.insert(partner).second) access_log() << "send " << partner << '\n';
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the libraries' own differ.
extern "C" {

ssize_t pread(int file, void* data, size_t bytes, off_t offset) {
  static const auto real = reinterpret_cast<decltype(&pread)>(dlsym(RTLD_NEXT, "pread"));
  std::error_code closed;
  const auto path = std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(file), closed);
  if (path.extension() == ".h5") {
    access_log() << "read " << offset << ' ' << bytes << ' ' << path.string() << '\n';
  }
  return real(file, data, bytes, offset);
}

ssize_t pread64(int file, void* data, size_t bytes, off64_t offset) {
  return pread(file, data, bytes, offset);
}

int MPI_Isend(const void* data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm,
              MPI_Request* request) {
  note_partner(to, comm);
  return PMPI_Isend(data, count, type, to, tag, comm, request);
}

int MPI_Issend(const void* data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm,
               MPI_Request* request) {
  note_partner(to, comm);
  return PMPI_Issend(data, count, type, to, tag, comm, request);
}

int MPI_Ssend(const void* data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm) {
  note_partner(to, comm);
  return PMPI_Ssend(data, count, type, to, tag, comm);
}

int MPI_Dist_graph_create_adjacent(MPI_Comm comm, int in, const int* sources, const int* in_weights,
                                   int out, const int* targets, const int* out_weights,
                                   MPI_Info info, int reorder, MPI_Comm* graph) {
  access_log() << "graph " << out << '\n';
  return PMPI_Dist_graph_create_adjacent(comm, in, sources, in_weights, out, targets, out_weights,
                                         info, reorder, graph);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
