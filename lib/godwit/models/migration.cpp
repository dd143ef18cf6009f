#include "godwit/models/migration.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "godwit/comm/adjacent_exchange.hpp"

namespace godwit {
namespace {

std::array<StridedArray, 1> arrays_of(const Particles& particles) {
  return {StridedArray(particles.view())};
}

[[noreturn]] void throw_lost(const Columns& particles, std::int64_t i) {
  std::array<double, first_attribute_column> values{};
  for (int column = 0; column < first_attribute_column; ++column) {
    copy_async<Kokkos::HostSpace, DeviceSpace>(
        &values[column], particles.words.data() + column * particles.stride + i, 1);
  }
  fence();
  throw std::runtime_error(fmt::format(
      "particle {} is at [{}], which is not finite or is over {:.0g} domain lengths away",
      std::bit_cast<std::uint64_t>(values[id_column]),
      fmt::join(std::span(values).subspan(position_column, 3), ", "), Axis::max_lengths_away));
}

}  // namespace

Migration::Migration(const Communicator& comm, const ExchangeSettings& settings,
                     std::span<Particles> species, Router& router, Phases& phases,
                     Inspector inspector)
    : stream_(comm.get(), settings, static_cast<int>(species.size())),
      species_(species),
      router_(&router),
      phases_(&phases),
      inspector_(std::move(inspector)),
      progress_(species.size()),
      in_slabs_(!gpu_shapes && comm.size() > 1 && stream_.takes_parts()) {}

template <class Work>
void Migration::explain_faults(const Work& work) {
  try {
    work();
  } catch (const InvalidDestination& error) {
    throw_lost(species_[error.kind].columns(), error.item);
  } catch (const NotAPartner& error) {
    throw std::runtime_error(fmt::format(
        "a particle has moved further in a step than its model allows, to the block of rank {}, "
        "which the exchange does not reach",
        error.rank));
  }
}

// Another rank may send any species from now on, so all begin with the first that joins.
void Migration::join(Particles& particles) {
  const int joining = index_of(particles);
  if (closed_ || progress_.at(joining).pushed) {
    throw std::logic_error("a species was pushed again before its migration had finished");
  }
  for (int kind = 0; kind < std::ssize(species_); ++kind) {
    if (progress_[kind].begun || (kind != joining && !stream_.takes_parts())) continue;
    stream_.begin(kind, species_[kind].size(), arrays_of(species_[kind]));
    progress_[kind].begun = true;
  }
  progress_[joining].pushed = progress_[joining].joined = true;
  progress_[joining].listed = 0;
}

std::int64_t Migration::slab_length(const Particles& particles) const {
  return in_slabs_ ? progress_[index_of(particles)].slab : Slab{}.to;
}

void Migration::follow_slab(Particles& particles) {
  const int kind = index_of(particles);
  Progress& progress = progress_[kind];
  const std::int64_t listed = particles.leaver_list().read().size();
  const std::int64_t found = listed - std::exchange(progress.listed, listed);
  // A slab should yield most of a part, but end soon enough for this rank to answer the others.
  const std::int64_t part = stream_.part_items(kind);
  const std::int64_t fitting = progress.slab * (3 * part / 4) / std::max<std::int64_t>(found, 1);
  progress.slab = std::clamp<std::int64_t>(fitting / chunk_size, 32, 1024) * chunk_size;

  const bool sends = 2 * listed >= part;
  Phases::Scope phase(*phases_, sends ? Label("pack") : Label("exchange"));
  if (sends) {
    explain_faults([&] {
      send_list(kind, phase);
      stream_.flush();
    });
    particles.leaver_list().open(Exec(), particles.size());
    progress.listed = 0;
    phase.change_to("exchange");
  }
  receive(/*may_wait=*/false);
  take_arrivals(phase);
}

// It is called, and returns, in the phase "pack".
void Migration::send_list(int kind, Phases::Scope& phase) {
  Particles& particles = species_[kind];
  const Exec exec;
  const IntegerList leavers = particles.leaver_list().read();
  if (inspector_) inspector_(particles, leavers);
  const std::int64_t part = stream_.takes_parts() ? stream_.part_items(kind) : leavers.size();
  for (std::int64_t first = 0; first < leavers.size(); first += part) {
    // Between the parts of a long list, and while it has no outbox, a rank answers the others.
    for (bool answers = first > 0; answers || !stream_.can_send(); answers = false) {
      phase.change_to("exchange");
      do {
        receive(/*may_wait=*/false);
      } while (!stream_.can_send() && !enough_waiting());
      take_arrivals(phase);
      phase.change_to("pack");
    }
    const IntegerList some = leavers.part(first, part);
    stream_.send(exec, kind, some, router_->destinations(exec, some, particles.positions()),
                 arrays_of(particles));
  }
}

// Returns whether all messages have arrived.
bool Migration::receive(bool may_wait) {
  if (stream_.progress(may_wait)) return true;
  stream_.settle_if_full();
  return false;
}

bool Migration::enough_waiting() const {
  for (int kind = 0; kind < std::ssize(species_); ++kind) {
    if (stream_.waiting(kind) > stream_.part_items(kind) / 4) return true;
  }
  return false;
}

void Migration::make_room(int kind) {
  species_[kind].reserve(stream_.length_with(kind, stream_.waiting(kind)),
                         stream_.length_with(kind, 0));
}

void Migration::take_arrivals(Phases::Scope& phase) {
  for (int kind = 0; kind < std::ssize(species_); ++kind) {
    if (stream_.waiting(kind) == 0) continue;
    phase.change_to("unpack");
    make_room(kind);
    stream_.place(Exec(), kind, arrays_of(species_[kind]));
  }
}

void Migration::close(Phases::Scope& phase) {
  explain_faults([&] {
    for (int kind = 0; kind < std::ssize(species_); ++kind) {
      if (std::exchange(progress_[kind].pushed, false)) send_list(kind, phase);
    }
    stream_.close();
  });
  closed_ = true;
}

void Migration::send_rest() {
  if (closed_ || !stream_.under_way()) return;
  Phases::Scope phase(*phases_, "pack");
  close(phase);
}

void Migration::finish() {
  Phases::Scope phase(*phases_, closed_ ? Label("exchange") : Label("pack"));
  if (!closed_) {
    close(phase);
    phase.change_to("exchange");
  }
  // A rank that is done with its own parts may be sent many more, and takes them in as they come.
  while (!receive(/*may_wait=*/true)) {
    if (!enough_waiting()) continue;
    take_arrivals(phase);
    phase.change_to("exchange");
  }
  phase.change_to("unpack");
  for (int kind = 0; kind < std::ssize(species_); ++kind) {
    if (!std::exchange(progress_[kind].begun, false)) continue;
    make_room(kind);
    const std::int64_t count = stream_.finish(Exec(), kind, arrays_of(species_[kind]));
    // A species that took no part is as it was, and the list of its last push still holds.
    if (std::exchange(progress_[kind].joined, false)) species_[kind].resize(count);
  }
  closed_ = false;
}

}  // namespace godwit
