// Preloaded into a job, this makes the disk seem full to one rank from a chosen moment on.
// GODWIT_FAULT="1 pwrite 3" fails rank 1's third such call on a checkpoint, and all later ones.
// "spoil" changes a byte of those writes instead, and "stall" makes them wait while the working
// folder has a file of that name. "all slow 50" makes every rank's disk write 50 MB/s. "all count
// 1" prints each read and write of a file of steps, and "all nfs 1" also makes it seem to be on
// NFS. The calls "reserve" and "lock" fail as on a file system that lacks them, and "send" ends the
// rank at a synchronous send. In each message of the protocol nbx, "flip" changes a bit of the
// given word, "drop" leaves out that many bytes, and "divert" sends it that many ranks further on.
//
// As a Kokkos Tools library, it prints each region and each kernel's launch.
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <mpi.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdarg>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <sstream>
#include <string>
#include <thread>

namespace {

/// As Open MPI's launcher or MPICH's has given it.
std::string own_rank() {
  for (const char* name : {"OMPI_COMM_WORLD_RANK", "PMI_RANK"}) {
    if (const char* rank = std::getenv(name)) return rank;
  }
  return "0";
}

/// The number of the first such call that fails on this rank, or 0 if none does.
int first_to_fail(const std::string& call) {
  const char* text = std::getenv("GODWIT_FAULT");
  std::istringstream fault(text != nullptr ? text : "");
  std::string rank;
  std::string chosen;
  int first = 0;
  fault >> rank >> chosen >> first;
  return (rank == own_rank() || rank == "all") && chosen == call ? first : 0;
}

bool fails(const std::string& call, const std::string& path) {
  static int calls = 0;
  const int first = first_to_fail(call);
  if (first == 0 || path.find("/checkpoints") == std::string::npos || ++calls < first) return false;
  errno = ENOSPC;
  return true;
}

std::string path_of(int file) {
  std::error_code closed;
  return std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(file), closed);
}

bool fails(const std::string& call, int file) {
  return first_to_fail(call) > 0 && fails(call, path_of(file));
}

bool is_file_of_steps(int file) {
  const std::string folder = std::filesystem::path(path_of(file)).parent_path().filename();
  return folder == "checkpoints" || folder == "snapshots";
}

void note(const char* call, int file, std::size_t bytes) {
  if (first_to_fail("count") + first_to_fail("nfs") == 0 || !is_file_of_steps(file)) return;
  std::printf("\nio: %s %s %zu\n", own_rank().c_str(), call, bytes);
  std::fflush(stdout);
}

/// Takes as long as a slow disk would for so many bytes.
void delay(int file, std::size_t bytes) {
  if (const int rate = first_to_fail("slow"); rate > 0 && is_file_of_steps(file)) {
    std::this_thread::sleep_for(std::chrono::microseconds(bytes / rate));
  }
  if (first_to_fail("stall") == 0 || !is_file_of_steps(file)) return;
  while (std::filesystem::exists("stall"))
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

template <class Function>
Function* real(Function* /*ours*/, const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved.
extern "C" {

int fallocate(int file, int mode, off_t offset, off_t bytes) {
  if (fails("reserve", file)) {
    errno = EOPNOTSUPP;
    return -1;
  }
  return fails("fallocate", file) ? -1 : real(fallocate, "fallocate")(file, mode, offset, bytes);
}

int fcntl(int file, int command, ...) {
  std::va_list arguments;
  va_start(arguments, command);
  void* argument = va_arg(arguments, void*);
  va_end(arguments);
  if (command == F_SETLK && first_to_fail("lock") > 0) {
    errno = ENOSYS;
    return -1;
  }
  if (command == F_SETFL && first_to_fail("nfs") > 0 && is_file_of_steps(file)) {
    if ((reinterpret_cast<std::uintptr_t>(argument) & O_DIRECT) != 0) note("direct", file, 0);
    return 0;  // A local disk would want its requests aligned.
  }
  return real(fcntl, "fcntl")(file, command, argument);
}

int fstatfs(int file, struct statfs* disk) noexcept {
  const int status = real(fstatfs, "fstatfs")(file, disk);
  if (first_to_fail("nfs") > 0 && is_file_of_steps(file)) disk->f_type = NFS_SUPER_MAGIC;
  return status;
}

ssize_t pread(int file, void* data, size_t bytes, off_t offset) {
  note("read", file, bytes);
  return real(pread, "pread")(file, data, bytes, offset);
}

ssize_t pread64(int file, void* data, size_t bytes, off64_t offset) {
  return pread(file, data, bytes, offset);
}

ssize_t pwrite(int file, const void* data, size_t bytes, off_t offset) {
  note("write", file, bytes);
  delay(file, bytes);
  if (fails("spoil", file)) {
    const auto wrong = static_cast<char>(~*static_cast<const char*>(data));
    return real(pwrite, "pwrite")(file, &wrong, 1, offset);  // The caller goes on with the rest.
  }
  return fails("pwrite", file) ? -1 : real(pwrite, "pwrite")(file, data, bytes, offset);
}

ssize_t pwrite64(int file, const void* data, size_t bytes, off64_t offset) {
  return pwrite(file, data, bytes, offset);
}

int fsync(int file) { return fails("fsync", file) ? -1 : real(fsync, "fsync")(file); }

int rename(const char* from, const char* to) noexcept {
  return fails("rename", to) ? -1 : real(rename, "rename")(from, to);
}

int MPI_Ssend(const void* data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm) {
  if (first_to_fail("send") > 0) PMPI_Abort(comm, 77);
  return PMPI_Ssend(data, count, type, to, tag, comm);
}

int MPI_Issend(const void* data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm,
               MPI_Request* request) {
  if (const int word = first_to_fail("flip"); word > 0) {
    static_cast<std::uint64_t*>(const_cast<void*>(data))[word - 1] ^= 1U << 9U;
  }
  int ranks = 0;
  PMPI_Comm_size(comm, &ranks);
  return PMPI_Issend(data, count - first_to_fail("drop"), type,
                     (to + first_to_fail("divert")) % ranks, tag, comm, request);
}

void kokkosp_push_profile_region(const char* name) { std::printf("\ntool: enter %s\n", name); }

void kokkosp_pop_profile_region() { std::printf("\ntool: leave\n"); }

void kokkosp_begin_parallel_for(const char* name, std::uint32_t /*device*/, std::uint64_t* /*id*/) {
  std::printf("\ntool: kernel %s\n", name);
}

void kokkosp_begin_parallel_reduce(const char* name, std::uint32_t device, std::uint64_t* id) {
  kokkosp_begin_parallel_for(name, device, id);
}

void kokkosp_begin_parallel_scan(const char* name, std::uint32_t device, std::uint64_t* id) {
  kokkosp_begin_parallel_for(name, device, id);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
