#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "godwit/comm/errors.hpp"
#include "godwit/io/openpmd_reader.hpp"

namespace godwit {

/// An iteration of one of two files that are compared. Whatever goes wrong in it on one rank
/// becomes an error of all, which names the file.
class ComparedFile {
 public:
  /// Collective. The iterations of a file, by number.
  static std::map<std::int64_t, ComparedFile> open(const Communicator& comm,
                                                   const std::filesystem::path& path) {
    std::map<std::int64_t, ComparedFile> sides;
    naming<InputError>(path.string(), [&] {
      comm.agree<InputError>([&] {
        for (const OpenPmdFile& file : OpenPmdFile::every_iteration(comm, path)) {
          sides.try_emplace(file.step(), comm, path.string(), file);
        }
      });
    });
    return sides;
  }

  ComparedFile(const Communicator& comm, std::string name, OpenPmdFile file)
      : comm_(&comm), name_(std::move(name)), file_(std::move(file)) {}

  const std::string& name() const { return name_; }

  /// Collective.
  void agree(const std::function<void()>& work) const {
    naming<InputError>(name_, [&] { comm_->agree<InputError>(work); });
  }

  /// Collective. Returns `read(file)`.
  template <class Read>
  auto operator()(const Read& read) const {
    std::optional<decltype(read(file_))> result;
    agree([&] { result.emplace(read(file_)); });
    return std::move(result).value();
  }

 private:
  const Communicator* comm_;
  std::string name_;
  OpenPmdFile file_;
};

}  // namespace godwit
