// Preloaded into one rank, this makes the disk seem full from a chosen moment on.
// GODWIT_FAULT="pwrite 3" fails the third such call on an output file, and all later ones.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <sstream>
#include <string>

namespace {

bool fails(const std::string& call, const std::string& path) {
  static int calls = 0;
  std::istringstream fault(std::getenv("GODWIT_FAULT"));
  std::string chosen;
  int first = 0;
  fault >> chosen >> first;
  if (call != chosen || path.find("/checkpoints") == std::string::npos || ++calls < first) {
    return false;
  }
  errno = ENOSPC;
  return true;
}

bool fails(const std::string& call, int file) {
  std::error_code closed;
  return fails(call,
               std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(file), closed));
}

template <class Function>
Function* real(Function* /*ours*/, const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved.
extern "C" {

int posix_fallocate(int file, off_t offset, off_t bytes) {
  return fails("fallocate", file) ? ENOSPC
                                  : real(posix_fallocate, "posix_fallocate")(file, offset, bytes);
}

ssize_t pwrite(int file, const void* data, size_t bytes, off_t offset) {
  return fails("pwrite", file) ? -1 : real(pwrite, "pwrite")(file, data, bytes, offset);
}

ssize_t pwrite64(int file, const void* data, size_t bytes, off64_t offset) {
  return pwrite(file, data, bytes, offset);
}

ssize_t pwritev(int file, const iovec* parts, int count, off_t offset) {
  return fails("pwrite", file) ? -1 : real(pwritev, "pwritev")(file, parts, count, offset);
}

int fsync(int file) { return fails("fsync", file) ? -1 : real(fsync, "fsync")(file); }

int rename(const char* from, const char* to) noexcept {
  return fails("rename", to) ? -1 : real(rename, "rename")(from, to);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
