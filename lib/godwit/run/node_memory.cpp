#include "godwit/run/node_memory.hpp"

#include <unistd.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>

#include "godwit/device/buffer.hpp"

namespace godwit {
namespace {

constexpr std::size_t samples_per_reduction = 256;

/// A C++ stream would call `operator new`, which a step does not.
std::int64_t resident_bytes() {
  std::int64_t pages = 0;
  if (std::FILE* file = std::fopen("/proc/self/statm", "r")) {
    if (std::fscanf(file, "%*s %" SCNd64, &pages) != 1) pages = 0;
    std::fclose(file);
  }
  return pages * sysconf(_SC_PAGESIZE);
}

}  // namespace

NodeMemory::NodeMemory(const Communicator& comm)
    : comm_(comm.duplicate()),
      samples_(samples_per_reduction),
      node_sums_(comm.node(), samples_per_reduction) {}

void NodeMemory::sample() {
  resident_ = resident_bytes();
  since_reading_ = {};
  changes_read_ = buffer_changes();
  store_sample();
}

void NodeMemory::note_often() {
  // Even a look at the clock is a part of a short step.
  const bool stale = next_sample_ % 8 == 0 && since_reading_.seconds() > 0.05;
  if (stale || buffer_changes() != changes_read_) {
    sample();
  } else {
    store_sample();
  }
}

std::int64_t NodeMemory::peak() {
  sample();
  start_reduction();
  collect_sums();
  return comm_.max(peak_);
}

void NodeMemory::store_sample() {
  samples_[next_sample_++] = Tally::of(resident_);
  if (next_sample_ == samples_.size()) start_reduction();
}

void NodeMemory::start_reduction() {
  collect_sums();
  node_sums_.start(samples_);
  next_sample_ = 0;
}

void NodeMemory::collect_sums() {
  for (const Tally& sum : node_sums_.finish()) peak_ = std::max(peak_, sum.count());
}

}  // namespace godwit
