#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "godwit/comm/nbx.hpp"
#include "godwit/device/mirrored_buffer.hpp"
#include "godwit/particles/position_list.hpp"

namespace godwit {

/// Which of this rank's particles have ghosts on which ranks, and how many ghosts each rank sends
/// here. `GhostParticles` moves values along it.
class GhostPattern {
 public:
  /// A block that is near this rank's particles once they are shifted by some periods.
  struct Target {
    Region block;
    Real3 shift;
    int rank;
  };

  /// A particle that has a ghost at a target.
  struct Link {
    int particle;
    int target;
  };

  /// How many ghosts go to another rank, or come from it.
  struct Partner {
    int rank;
    std::int64_t count;
  };

  /// Collective. `GhostSettings` describes the last two arguments.
  GhostPattern(const Communicator& comm, const Domain& domain, const Decomposition& blocks,
               double distance, bool half_shell);

  /// Collective. Finds the links, and tells each receiver its count in one round of NBX.
  void find(const Exec& exec, std::int64_t count, const PositionList& positions);

  /// On the device. The links to this rank's own periodic images come first, and then those of each
  /// of the `receivers`.
  const Link* links() const { return links_.span().data(); }
  const Target* targets() const { return device_targets_.span().data(); }

  std::int64_t own_images() const { return own_images_; }
  std::int64_t sent() const { return sent_; }
  std::int64_t received() const { return received_; }
  /// Both in the order of their ranks.
  std::span<const Partner> receivers() const { return receivers_; }
  std::span<const Partner> senders() const { return senders_; }

 private:
  void exchange_counts();

  int rank_;
  double distance_;
  BlockBounds block_;
  std::vector<Target> targets_;
  Buffer<Target> device_targets_;
  /// A counter for each target, and a last one for the particles that are outside the block.
  MirroredBuffer<std::int64_t> counters_;
  Buffer<Link> links_{"ghosts' links"};
  std::int64_t own_images_ = 0;
  std::int64_t sent_ = 0;
  std::int64_t received_ = 0;
  std::vector<Partner> receivers_;
  std::vector<Partner> senders_;
  Nbx nbx_;
  std::vector<Message> notes_;
  HostInbox<std::int64_t> inbox_;
};

}  // namespace godwit
