#include "godwit/device/phases.hpp"

#include <utility>

#include "godwit/device/fence.hpp"

namespace godwit {
namespace {

/// How many phases are open in this process. Like Kokkos's regions, they belong to the main thread.
int open_phases = 0;

}  // namespace

// A phase inside another, as in a rebalance, is part of that one.
Phases::Scope::Scope(Phases& phases, Label label)
    : phases_(&phases), label_(label), outermost_(open_phases++ == 0) {
  if (!outermost_) return;
  start_ = phases.clock_.seconds();
  is_region_ = Kokkos::Tools::profileLibraryLoaded();
  begin();
}

Phases::Scope::~Scope() {
  --open_phases;
  if (outermost_) end();
}

void Phases::Scope::change_to(Label label) {
  if (!outermost_) return;
  end();
  label_ = label;
  begin();
}

void Phases::Scope::begin() const {
  if (is_region_) Kokkos::Profiling::pushRegion(label_.str());
}

void Phases::Scope::end() {
  if (gpu_shapes && phases_->exact) fence();
  if (is_region_) Kokkos::Profiling::popRegion();
  const double start = std::exchange(start_, phases_->clock_.seconds());
  phases_->entry(label_).seconds += start_ - start;
  if (const auto step = phases_->recorded_step_) {
    phases_->events_.push_back({label_, *step, start, start_ - start});
  }
}

Phases::Entry& Phases::entry(Label label) {
  for (Entry& known : entries_) {
    if (known.label == label.c_str()) return known;
  }
  Entry& named = entry(std::string_view(label.c_str()));
  named.label = label.c_str();
  return named;
}

Phases::Entry& Phases::entry(std::string_view name) {
  for (Entry& known : entries_) {
    if (known.name == name) return known;
  }
  entries_.push_back({std::string(name)});
  return entries_.back();
}

}  // namespace godwit
