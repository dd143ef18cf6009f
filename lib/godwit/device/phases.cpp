#include "godwit/device/phases.hpp"

#include "godwit/device/fence.hpp"

namespace godwit {
namespace {

/// How many phases are open in this process. Like Kokkos's regions, they belong to the main thread.
int open_phases = 0;

}  // namespace

Phases::Scope::Scope(Phases& phases, Label label)
    : phases_(&phases), label_(label), start_(phases.clock_.seconds()) {
  if (open_phases++ == 0 && Kokkos::Tools::profileLibraryLoaded()) {
    Kokkos::Profiling::pushRegion(label.str());
  }
}

Phases::Scope::~Scope() {
  if (--open_phases > 0) return;  // A phase inside another, as in a rebalance, is part of that one.
  if (gpu_shapes && phases_->exact) fence();
  Kokkos::Profiling::popRegion();
  const double seconds = phases_->clock_.seconds() - start_;
  phases_->entry(label_).seconds += seconds;
  if (const auto step = phases_->recorded_step_) {
    phases_->events_.push_back({label_, *step, start_, seconds});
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
