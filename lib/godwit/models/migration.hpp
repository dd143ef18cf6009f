#pragma once

#include <functional>
#include <span>
#include <vector>

#include "godwit/device/phases.hpp"
#include "godwit/particles/item_stream.hpp"
#include "godwit/particles/particles.hpp"
#include "godwit/particles/router.hpp"

namespace godwit {

/// Takes the leavers of all species to their owners in one round, as the phases "pack", "exchange"
/// and "unpack". A CPU's push goes slab by slab, and between slabs the leavers so far are sent and
/// the arrivals put in, while both are in cache. A store keeps its size until the round ends.
///
/// Every call but `slab_length` is collective, though ranks may differ in their numbers of slabs.
class Migration {
 public:
  /// Sees each list of leavers before they are packed.
  using Inspector = std::function<void(const Particles&, const IntegerList&)>;

  Migration(const Communicator& comm, const ExchangeSettings& settings,
            std::span<Particles> species, Router& router, Phases& phases, Inspector inspector);

  /// Before a species is pushed. With a protocol that does not take parts each species has a round
  /// of its own, and then the one before must have finished.
  bool can_join() const { return stream_.takes_parts() || !stream_.under_way(); }
  void join(Particles& particles);

  /// How much of each thread's share to push next.
  std::int64_t slab_length(const Particles& particles) const;
  /// After each slab but the last.
  void follow_slab(Particles& particles);

  /// Sends what is left on the species' lists of leavers, and does not wait for it to arrive.
  void send_rest();
  /// Throws, on this rank alone, if a particle's position is lost or beyond the protocol's reach.
  void finish();

  const ItemStream& stream() const { return stream_; }
  void trim() { stream_.trim(); }

 private:
  struct Progress {
    bool pushed = false;  // in this round, with leavers yet to be sent
    bool joined = false;
    bool begun = false;
    std::int64_t listed = 0;  // leavers, after the last slab
    std::int64_t slab = 8192;
  };

  int index_of(const Particles& particles) const {
    return static_cast<int>(&particles - species_.data());
  }
  void send_list(int kind, Phases::Scope& phase);
  void close(Phases::Scope& phase);
  bool receive(bool may_wait);
  void make_room(int kind);
  void take_arrivals(Phases::Scope& phase);
  bool enough_waiting() const;
  template <class Work>
  void explain_faults(const Work& work);

  ItemStream stream_;
  std::span<Particles> species_;
  Router* router_;
  Phases* phases_;
  Inspector inspector_;
  std::vector<Progress> progress_;
  bool in_slabs_;
  bool closed_ = false;
};

}  // namespace godwit
