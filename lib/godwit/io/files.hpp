// Plain files, written so that a crash or a full disk loses nothing. Failures throw, with the path.
#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace godwit {

namespace fs = std::filesystem;

class File {
 public:
  /// `mode` is that of `fopen`.
  File(fs::path path, const char* mode);

  void write(std::string_view text);
  /// One request each, as a rule, that passes the stream's buffer by. `read_at` returns false if
  /// the file ends too soon.
  void write_at(std::int64_t offset, std::span<const std::byte> bytes);
  bool read_at(std::int64_t offset, std::span<std::byte> bytes);
  /// On NFS, makes those two go straight to the server. A client otherwise writes back whole pages
  /// from its cache, and so undoes what another node has written to the same page.
  void bypass_nfs_cache();
  /// Moves back from the end, so that the next write replaces the last bytes.
  void back_up(std::int64_t bytes);
  void flush();
  /// Returns when the data is on the disk.
  void sync();
  /// Takes disk space for the first bytes of the file, so that writing them cannot run out of it.
  /// Where the file system cannot do that, it checks that so much space is free.
  void reserve(std::int64_t bytes);
  /// Locks the file until it is closed. Returns false if another process holds the lock.
  bool try_lock();
  /// If the path has been removed, writes all of the file there again. The mode must be "a+".
  void restore();

 private:
  struct Close {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  [[noreturn]] void fail(int error) const;

  fs::path path_;
  std::unique_ptr<std::FILE, Close> file_;
};

/// Prints to the log at once. Unlike `fmt::print`, it does not throw if nobody reads the log any
/// more, as after `| head`.
void say(std::string_view text, std::FILE* stream = stdout);

/// The name under which a file is written until it is complete. No reader takes it for output.
fs::path partial_path(const fs::path& path, const std::string& suffix = {});

/// Removes the partial files that earlier runs left in a folder.
void remove_partials(const fs::path& folder);

/// Syncs the partial file, and gives it its name.
void publish(const fs::path& partial, const fs::path& path);

/// Writes a whole file. After a crash, the path has either the old text or the new.
void replace_file(const fs::path& path, std::string_view text);

/// Creates a folder and those above it. A dangling link on the way is an error that names it.
void create_folder(const fs::path& folder);

/// The name of a step's file, such as "step_000100.h5".
std::string step_file_name(std::int64_t step);

/// The step in such a name.
std::optional<std::int64_t> step_of(const fs::path& file);

/// The files of such names in a folder, which need not exist.
std::map<std::int64_t, fs::path> step_files(const fs::path& folder);

}  // namespace godwit
