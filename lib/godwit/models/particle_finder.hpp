#pragma once

#include <cstdint>
#include <span>

#include "godwit/comm/post_office.hpp"
#include "godwit/device/mirrored_buffer.hpp"
#include "godwit/particles/particles.hpp"

namespace godwit {

/// Brings starts to the particles that have their ids, on whatever ranks those now are. The post
/// office holds where each particle is, which takes about 20 bytes. Every call is collective.
class ParticleFinder {
 public:
  ParticleFinder(const Communicator& comm, const Particles& particles);

  /// Returns the starts that came to this rank, for kernels, each with its particle's index in
  /// place of its id. Those of particles that no rank has are dropped. It overwrites `starts`.
  std::span<const InitialParticle> deliver(std::span<InitialParticle> starts,
                                           MirroredBuffer<InitialParticle>& buffer);

 private:
  /// A rank in the high bits, and an index in its store in the low bits.
  using Place = std::uint64_t;
  static constexpr int index_bits = 40;
  static constexpr Place nowhere = ~Place{0};

  PostOffice office_;
  LargeVector<Place> places_;  // of the ids whose home this is
  LargeVector<std::uint64_t> ids_;
  LargeVector<Place> answers_;
  LargeVector<Place> returned_;
  LargeVector<int> holders_;
};

}  // namespace godwit
