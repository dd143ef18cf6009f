#include "godwit/models/particle_finder.hpp"

#include <algorithm>
#include <numeric>

namespace godwit {
namespace {

std::span<const std::uint64_t> download_ids(const Columns& columns, std::int64_t first,
                                            std::int64_t count,
                                            MirroredBuffer<std::uint64_t>& buffer) {
  return download(buffer, count, KOKKOS_LAMBDA(std::int64_t k) { return columns.id(first + k); });
}

}  // namespace

ParticleFinder::ParticleFinder(const Communicator& comm, const Particles& particles)
    : office_(comm, comm.sum(particles.size())) {
  constexpr std::int64_t batch = 1 << (on_gpu ? 20 : 15);
  places_.reserve(office_.room());
  MirroredBuffer<std::uint64_t> buffer("ids", host_transport);
  const std::int64_t most = comm.max(particles.size());
  for (std::int64_t first = 0; first < most; first += batch) {
    const std::int64_t count = std::clamp<std::int64_t>(particles.size() - first, 0, batch);
    const Route route = office_.post(download_ids(particles.columns(), first, count, buffer));
    reuse(answers_, count);
    std::iota(answers_.begin(), answers_.end(),
              (static_cast<Place>(comm.rank()) << index_bits) + first);
    places_.resize(office_.posted().size());
    office_.relay().forward(route, answers_.data(),
                            places_.data() + places_.size() - route.arrivals());
  }
  office_.close();
}

std::span<const InitialParticle> ParticleFinder::deliver(std::span<InitialParticle> starts,
                                                         MirroredBuffer<InitialParticle>& buffer) {
  Relay& relay = office_.relay();
  reuse(ids_, starts.size());
  std::ranges::transform(starts, ids_.begin(), &InitialParticle::id);
  const Route to_homes = office_.ask(ids_);
  reuse(answers_, to_homes.arrivals());
  std::ranges::transform(office_.numbers(), answers_.begin(), [&](IdIndex::Number number) {
    return number == IdIndex::unknown ? nowhere : places_[number];
  });
  relay.backward(to_homes, answers_.data(), returned_);

  reuse(holders_, starts.size());
  std::size_t alive = 0;
  for (std::size_t k = 0; k < starts.size(); ++k) {
    if (returned_[k] == nowhere) continue;
    if (alive < k) starts[alive] = starts[k];
    starts[alive].id = returned_[k] & ((Place{1} << index_bits) - 1);
    holders_[alive++] = static_cast<int>(returned_[k] >> index_bits);
  }
  const Route to_holders = relay.plan(std::span(holders_).first(alive));
  const auto count = static_cast<std::int64_t>(to_holders.arrivals());
  buffer.reserve(count);
  relay.forward(to_holders, starts.data(), buffer.mirror().data());
  buffer.to_device(0, count);
  return buffer.device().first(count);
}

}  // namespace godwit
