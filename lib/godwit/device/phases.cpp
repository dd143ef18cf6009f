#include "godwit/device/phases.hpp"

#include "godwit/device/backend.hpp"

namespace godwit {

Phases::Scope::Scope(Phases& phases, Label label)
    : phases_(&phases), label_(label), start_(phases.clock_.seconds()) {
  Kokkos::Profiling::pushRegion(label.str());
}

Phases::Scope::~Scope() {
  if constexpr (on_gpu) fence();
  Kokkos::Profiling::popRegion();
  const double seconds = phases_->clock_.seconds() - start_;
  phases_->entry(label_.c_str()).seconds += seconds;
  if (const auto step = phases_->recorded_step_) {
    phases_->events_.push_back({label_, *step, start_, seconds});
  }
}

Phases::Entry& Phases::entry(std::string_view name) {
  for (Entry& known : entries_) {
    if (known.name == name) return known;
  }
  entries_.push_back({std::string(name)});
  return entries_.back();
}

}  // namespace godwit
