#pragma once

#include <chrono>
#include <string>
#include <string_view>
#include <vector>

#include "godwit/device/label.hpp"

namespace godwit {

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

/// The time that this rank has spent in each phase of its steps.
class Phases {
 public:
  struct Entry {
    std::string name;
    double seconds = 0;
  };

  /// Runs `work` as a phase: it is timed, with its kernels, and is a region for Kokkos Tools.
  /// Phases do not nest.
  template <class Work>
  auto operator()(Label label, const Work& work) {
    const Scope scope(entry(label.c_str()));
    return work();
  }

  /// In the order of their first use.
  const std::vector<Entry>& entries() const { return entries_; }
  double seconds(std::string_view name) { return entry(name).seconds; }
  void clear() { entries_.clear(); }

 private:
  class Scope {
   public:
    explicit Scope(Entry& entry);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    Entry* entry_;
    Stopwatch watch_;
  };

  Entry& entry(std::string_view name);

  std::vector<Entry> entries_;
};

}  // namespace godwit
