#include "godwit/io/files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <cstdlib>
#include <system_error>
#include <utility>

namespace godwit {
namespace {

/// Whether this rank's output goes through Open MPI's `mpirun`, by a pseudo-terminal, into a pipe
/// that nobody reads any more. `mpirun` kills the job after about ten writes to such a pipe.
bool launcher_has_no_reader() {
  if (std::getenv("OMPI_COMM_WORLD_RANK") == nullptr || isatty(STDOUT_FILENO) == 0) return false;
  const fs::path output = fmt::format("/proc/{}/fd/1", getppid());
  std::error_code hidden;
  if (!fs::read_symlink(output, hidden).string().starts_with("pipe:")) return false;
  pollfd pipe{open(output.c_str(), O_WRONLY | O_NONBLOCK), POLLOUT, 0};
  if (pipe.fd < 0) return false;
  poll(&pipe, 1, /*timeout=*/0);
  close(pipe.fd);
  return (pipe.revents & POLLERR) != 0;
}

}  // namespace

File::File(fs::path path, const char* mode)
    : path_(std::move(path)), file_(std::fopen(path_.c_str(), mode)) {
  if (!file_) fail(errno);
}

void File::fail(int error) const {
  throw std::system_error(error, std::generic_category(), "cannot write " + path_.string());
}

void File::write(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), file_.get()) != text.size()) fail(errno);
}

void File::write_at(std::int64_t offset, std::span<const std::byte> bytes) {
  for (std::int64_t done = 0; done < std::ssize(bytes);) {
    const ssize_t more =
        pwrite(fileno(file_.get()), &bytes[done], bytes.size() - done, offset + done);
    if (more == 0) fail(EIO);
    if (more < 0 && errno != EINTR) fail(errno);
    if (more > 0) done += more;
  }
}

bool File::read_at(std::int64_t offset, std::span<std::byte> bytes) {
  for (std::int64_t done = 0; done < std::ssize(bytes);) {
    const ssize_t more =
        pread(fileno(file_.get()), &bytes[done], bytes.size() - done, offset + done);
    if (more == 0) return false;
    if (more < 0 && errno != EINTR) {
      throw std::system_error(errno, std::generic_category(), "cannot read " + path_.string());
    }
    if (more > 0) done += more;
  }
  return true;
}

// Linux's NFS client, unlike a local file system, takes direct requests of any alignment.
void File::bypass_nfs_cache() {
  const int descriptor = fileno(file_.get());
  struct statfs disk{};
  if (fstatfs(descriptor, &disk) != 0 || disk.f_type != NFS_SUPER_MAGIC) return;
  if (fcntl(descriptor, F_SETFL, fcntl(descriptor, F_GETFL) | O_DIRECT) != 0) fail(errno);
}

void File::back_up(std::int64_t bytes) {
  if (std::fseek(file_.get(), -bytes, SEEK_END) != 0) fail(errno);
}

void File::flush() {
  if (std::fflush(file_.get()) != 0) fail(errno);
}

void File::sync() {
  flush();
  // EINVAL means that there is no such thing as syncing this, as for a folder on some systems.
  if (fsync(fileno(file_.get())) != 0 && errno != EINVAL) fail(errno);
}

// Not `posix_fallocate`: where the file system cannot reserve, glibc writes to every block.
void File::reserve(std::int64_t bytes) {
  const int descriptor = fileno(file_.get());
  int error = EINTR;
  while (error == EINTR) error = fallocate(descriptor, 0, 0, bytes) == 0 ? 0 : errno;
  if (error == 0) return;
  if (error != EOPNOTSUPP && error != ENOSYS) fail(error);
  struct statvfs disk{};
  struct stat file{};
  if (fstatvfs(descriptor, &disk) != 0 || fstat(descriptor, &file) != 0) fail(errno);
  const double room = static_cast<double>(disk.f_bavail) * static_cast<double>(disk.f_frsize) +
                      static_cast<double>(file.st_blocks) * S_BLKSIZE;
  // A file system that does not know its size reports no blocks at all.
  if (disk.f_blocks > 0 && room < static_cast<double>(bytes)) fail(ENOSPC);
}

// Not `flock`, which on GPFS holds within one node only.
bool File::try_lock() {
  struct flock whole{};
  whole.l_type = F_WRLCK;
  whole.l_whence = SEEK_SET;
  // Some parallel file systems have no locks, and give another error.
  return fcntl(fileno(file_.get()), F_SETLK, &whole) == 0 || (errno != EAGAIN && errno != EACCES);
}

void File::restore() {
  if (fs::exists(path_)) return;
  flush();
  if (std::fseek(file_.get(), 0, SEEK_SET) != 0) fail(errno);
  File copy(path_, "a+");
  std::array<char, BUFSIZ> block{};
  while (std::feof(file_.get()) == 0) {
    copy.write({block.data(), std::fread(block.data(), 1, block.size(), file_.get())});
    if (std::ferror(file_.get()) != 0) fail(errno);
  }
  *this = std::move(copy);
}

void say(std::string_view text, std::FILE* stream) {
  if (stream == stdout && launcher_has_no_reader()) return;
  std::fwrite(text.data(), 1, text.size(), stream);
  std::fflush(stream);
}

fs::path partial_path(const fs::path& path, const std::string& suffix) {
  return path.parent_path() / (".partial" + suffix);
}

void remove_partials(const fs::path& folder) {
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (entry.path().filename().string().starts_with(".partial")) fs::remove(entry.path());
  }
}

void publish(const fs::path& partial, const fs::path& path) {
  File(partial, "r+").sync();
  fs::rename(partial, path);
  File(path.parent_path(), "r").sync();
}

void replace_file(const fs::path& path, std::string_view text) {
  File file(partial_path(path), "w");
  file.write(text);
  file.flush();
  publish(partial_path(path), path);
}

void create_folder(const fs::path& folder) {
  fs::path above;
  for (const fs::path& part : folder) {
    above /= part;
    std::error_code unreachable;
    if (fs::is_symlink(above, unreachable) && !fs::exists(above, unreachable)) {
      throw std::runtime_error(fmt::format("{} is a dangling link to {}", above.string(),
                                           fs::read_symlink(above).string()));
    }
  }
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) throw std::system_error(error, "cannot write " + folder.string());
}

std::string step_file_name(std::int64_t step) { return fmt::format("step_{:06}.h5", step); }

std::optional<std::int64_t> step_of(const fs::path& file) {
  const std::string name = file.filename().string();
  std::int64_t step = 0;
  std::from_chars(name.data() + (name.find('_') + 1), name.data() + name.size(), step);
  return name == step_file_name(step) ? std::optional(step) : std::nullopt;
}

std::map<std::int64_t, fs::path> step_files(const fs::path& folder) {
  std::map<std::int64_t, fs::path> files;
  if (!fs::exists(folder)) return files;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (const auto step = step_of(entry.path())) files[*step] = entry.path();
  }
  return files;
}

}  // namespace godwit
