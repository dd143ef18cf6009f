#include "godwit/particles/particles.hpp"

#include <utility>

namespace godwit {
namespace {

constexpr double spare_fraction = 0.125;

/// A multiple of 4 KiB plus nine cache lines, so that the columns start on different cache sets.
std::int64_t capacity_for(std::int64_t count) {
  constexpr std::int64_t page = 512;
  constexpr std::int64_t stagger = 72;
  const auto spare = static_cast<std::int64_t>(spare_fraction * static_cast<double>(count));
  return ((count + spare) / page + 2) * page + stagger;
}

}  // namespace

int Species::columns() const {
  int count = first_attribute_column;
  for (const Attribute& attribute : attributes) count += attribute.components;
  return count;
}

int Species::reflecting_column() const {
  int column = first_attribute_column;
  for (const Attribute& attribute : attributes) {
    if (attribute.reflects) return column;
    column += attribute.components;
  }
  return -1;
}

Particles::Particles(Species species)
    : species_(std::move(species)), column_count_(species_.columns()), words_("particles") {}

void Particles::reserve(std::int64_t count, std::int64_t keep) {
  if (count <= capacity_) return;
  // A store that has had to grow will again. A CPU's spare room costs nothing until it is used.
  reallocate(capacity_for(on_gpu ? count : std::max(count, capacity_ * 3 / 2)), keep);
}

void Particles::trim() {
  if ((capacity_ - 3 * size_) * column_count_ * word_bytes > harmless_bytes) {
    reallocate(capacity_for(size_), size_);
    leaver_list_.trim(size_);
    outdate_leavers();
  }
}

void Particles::reallocate(std::int64_t capacity, std::int64_t keep) {
  Buffer<double> grown("particles");
  try {
    grown = Buffer<double>("particles", capacity * column_count_);
  } catch (const OutOfMemory&) {
    if (capacity_ == 0) throw;
    reallocate_through_host(capacity, keep);
    return;
  }
  for (int column = 0; column < column_count_; ++column) {
    const auto old = words_.span().subspan(column * capacity_, keep);
    copy_async<DeviceSpace, DeviceSpace>(grown.span().data() + column * capacity, old.data(), keep);
    fence();
    // So a CPU never holds two whole stores.
    if (!on_gpu) discard_pages(std::as_writable_bytes(old));
  }
  words_ = std::move(grown);
  capacity_ = capacity;
}

// For a device that has room for the new store, but not beside the old one.
void Particles::reallocate_through_host(std::int64_t capacity, std::int64_t keep) {
  const Buffer<double, Kokkos::HostSpace> parked("particles that wait on the host",
                                                 keep * column_count_);
  for (int column = 0; column < column_count_; ++column) {
    copy_async<Kokkos::HostSpace, DeviceSpace>(parked.span().data() + column * keep,
                                               words_.span().data() + column * capacity_, keep);
  }
  fence();
  words_ = Buffer<double>("particles");
  capacity_ = 0;
  words_ = Buffer<double>("particles", capacity * column_count_);
  capacity_ = capacity;
  for (int column = 0; column < column_count_; ++column) {
    copy_async<DeviceSpace, Kokkos::HostSpace>(words_.span().data() + column * capacity_,
                                               parked.span().data() + column * keep, keep);
  }
  fence();
}

void Particles::resize(std::int64_t count) {
  reserve(count);
  size_ = count;
  outdate_leavers();
}

double Particles::bytes(const Species& species, double count) {
  // A CPU's memory is not taken until it is touched, as the spare room and the leaver list seldom
  // are.
  const double words = on_gpu ? (species.columns() + 1) * (1 + spare_fraction) : species.columns();
  return words * sizeof(double) * count;
}

}  // namespace godwit
