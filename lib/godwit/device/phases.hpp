#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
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
    const char* label = nullptr;  // the text that it was last looked up by
  };

  /// One pass through a phase.
  struct Event {
    Label name;
    std::int64_t step;
    double start;  // in seconds, as is its length
    double seconds;
  };

  /// A phase, for as long as it lives: it is timed, and is a region for Kokkos Tools. A phase
  /// inside another counts as part of that one.
  class Scope {
   public:
    Scope(Phases& phases, Label label);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

    /// Ends the phase and begins another, with one look at the clock.
    void change_to(Label label);

   private:
    void begin() const;
    void end();

    Phases* phases_;
    Label label_;
    double start_ = 0;
    bool outermost_;
    bool is_region_ = false;
  };

  /// Runs `work` as a phase.
  template <class Work>
  auto operator()(Label label, const Work& work) {
    const Scope scope(*this, label);
    return work();
  }

  /// In the order of their first use.
  const std::vector<Entry>& entries() const { return entries_; }
  double seconds(std::string_view name) { return entry(name).seconds; }
  void clear() { entries_.clear(); }

  /// Keeps an event for each phase from now on, as part of that step; or, without one, none.
  void record(std::optional<std::int64_t> step) {
    if (step && events_.empty()) clock_ = {};
    recorded_step_ = step;
  }
  const std::vector<Event>& events() const { return events_; }

  /// Whether a phase waits for its kernels. If not, a GPU's time shows in the phase in which the
  /// host next waits for it.
  bool exact = false;

 private:
  Entry& entry(std::string_view name);
  Entry& entry(Label label);

  std::vector<Entry> entries_;
  Stopwatch clock_;
  std::optional<std::int64_t> recorded_step_;
  std::vector<Event> events_;
};

}  // namespace godwit
