#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "godwit/comm/persistent_exchange.hpp"
#include "godwit/particles/ghost_pattern.hpp"

namespace godwit {

struct GhostSettings {
  /// A rank gets a ghost of each particle, and each periodic image of one, that is at most this far
  /// from its block and is not its own particle. The distance may be wider than a block or the
  /// domain.
  double distance = 0;
  /// If set, only one of two blocks gets ghosts from the other. A pair of particles across their
  /// border is then seen once, and the reverse sum returns the ghost's share of the result.
  bool half_shell = false;
  GpuAware gpu_aware = GpuAware::automatic;
  TrafficLog* log = nullptr;  // counts the messages, if it is given
};

/// Ghost particles: copies of the particles near this rank's block, which follow its own particles
/// in the caller's Views. `find` decides which they are. Until the next `find`, each exchange moves
/// chosen Views along that pattern, with one persistent message for each neighbour.
///
/// Every rank makes the same calls with Views of the same types and columns, and finishes one
/// exchange before it starts the next. Kernels run in order on `exec`. Misuse throws
/// `std::logic_error` or a class derived from it, on the rank that finds it.
class GhostParticles {
 public:
  /// Collective. All ranks throw `InputError` unless they give the same, valid arguments.
  GhostParticles(MPI_Comm comm, const Domain& domain, const Decomposition& blocks,
                 const GhostSettings& settings);
  GhostParticles(const GhostParticles&) = delete;
  GhostParticles& operator=(const GhostParticles&) = delete;
  ~GhostParticles();

  /// Collective. Finds the ghosts of the first `count` particles, which must be in the block, and
  /// returns how many this rank gets. They have the indices from `first_ghost` on, by default from
  /// `count`. The caller makes room for them, and then fills them.
  std::int64_t find(const Exec& exec, std::int64_t count, const PositionList& positions,
                    std::optional<std::int64_t> first_ghost = {});

  std::int64_t size() const { return pattern_.own_images() + pattern_.received(); }

  /// Sets each ghost to the values that its particle has now. The ghost's position is shifted by
  /// the same periods as at `find`, so positions must not be wrapped in between. Until `finish`,
  /// own particles may be read and written; ghosts may not.
  template <VectorView Positions, MutableView... Views>
    requires MutableView<Positions>
  void start_fill(const Exec& exec, const Positions& positions, const Views&... views) {
    PositionList(positions).require(first_ghost_ + size());
    start(exec, Transfer::shift, std::array{StridedArray(positions), StridedArray(views)...});
  }

  /// The same without the positions.
  template <MutableView... Views>
  void start_copy(const Exec& exec, const Views&... views) {
    start(exec, Transfer::copy, std::array{StridedArray(views)...});
  }

  /// The reverse: adds the values that each ghost has now to its particle. They must be numbers of
  /// 4 or 8 bytes. Until `finish`, own particles may be added to, but their sums are not complete.
  /// Only integer sums are the same for every decomposition.
  template <MutableView... Views>
  void start_sum(const Exec& exec, const Views&... views) {
    start(exec, Transfer::add, std::array{StridedArray(views)...});
  }

  /// Lets the messages of an exchange that is under way advance, without waiting.
  void progress();
  /// Ends any of the three. The Views of its start must still be alive.
  void finish(const Exec& exec);

  // These two are public since nvcc allows no private type in a kernel.
  enum class Transfer : std::uint8_t { copy, shift, add };

  /// Equally spaced words of each particle in one View. Strides count words.
  struct Slice {
    std::byte* data;
    std::int64_t particle_stride;
    std::int64_t column_stride;
    int columns;
    int word_bytes;
    StridedArray::Kind kind;
    Transfer transfer;
    std::int64_t offset;  // in a ghost's record, in bytes
  };

 private:
  /// The messages of one direction. They are set up again when the pattern or the Views change.
  struct Channel {
    explicit Channel(const Communicator& comm) : exchange(comm) {}

    PersistentExchange exchange;
    std::vector<Message> sends;
    std::vector<Message> receives;
    std::int64_t record_bytes = 0;  // 0 if the messages are out of date
    bool used = false;
  };

  void start(const Exec& exec, Transfer transfer, std::span<const StridedArray> arrays);
  void lay_out(Transfer transfer, std::span<const StridedArray> arrays);
  void connect(Channel& channel);

  Communicator comm_;
  Transport transport_;
  GhostPattern pattern_;
  TrafficLog* log_;
  bool found_ = false;
  std::int64_t first_ghost_ = 0;
  std::vector<Slice> slices_;
  std::int64_t record_bytes_ = 0;
  MirroredBuffer<std::uint64_t> own_records_;    // of the particles that have ghosts elsewhere
  MirroredBuffer<std::uint64_t> ghost_records_;  // of the ghosts from other ranks
  Channel fill_;
  Channel sum_;
  Channel* under_way_ = nullptr;
  Launches launches_;
};

}  // namespace godwit
