#include "godwit/device/phases.hpp"

#include "godwit/device/backend.hpp"

namespace godwit {

Phases::Scope::Scope(Entry& entry) : entry_(&entry) { Kokkos::Profiling::pushRegion(entry.name); }

Phases::Scope::~Scope() {
  if constexpr (on_gpu) fence();
  Kokkos::Profiling::popRegion();
  entry_->seconds += watch_.seconds();
}

Phases::Entry& Phases::entry(std::string_view name) {
  for (Entry& known : entries_) {
    if (known.name == name) return known;
  }
  entries_.push_back({std::string(name)});
  return entries_.back();
}

}  // namespace godwit
