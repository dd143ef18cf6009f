#pragma once

#include <any>
#include <cstdint>
#include <optional>
#include <tuple>
#include <vector>

#include "godwit/comm/persistent_exchange.hpp"
#include "godwit/device/mirrored_buffer.hpp"
#include "godwit/grid/halo_window.hpp"

namespace godwit {

struct HaloSettings {
  Ghosts ghosts;
  GpuAware gpu_aware = GpuAware::automatic;
  TrafficLog* log = nullptr;  // counts the messages, if it is given
  /// Messages go through host memory in pieces of this size, so that copying and sending overlap.
  std::int64_t piece_bytes = 4 << 20;
  /// Whether CPU ranks of one node pack for each other in shared memory, and not in MPI's messages.
  bool use_window = false;
};

/// The halo exchange of some fields: one message to each neighbour for all fields together, over
/// persistent requests. Every rank makes the same calls, and finishes one exchange before it starts
/// the next; a call out of order throws `std::logic_error`. Kernels run in order on `exec`.
class Halo {
 public:
  /// Collective. Each field is a View in any layout, with the indices (x, y, z) or (x, y, z,
  /// component), for this rank's block and its ghosts. The halo shares the Views' ownership. If the
  /// extents do not fit on some rank, or ranks differ in their arguments, all throw `InputError`.
  template <MutableView... Views>
  Halo(MPI_Comm comm, const Decomposition& blocks, const HaloSettings& settings,
       const Views&... fields)
      : Halo(comm, blocks, settings, std::vector{StridedArray(fields)...}, std::tuple(fields...)) {
    static_assert(
        ((static_cast<int>(Views::rank) == 3 || static_cast<int>(Views::rank) == 4) && ...),
        "a field has the indices (x, y, z) or (x, y, z, component)");
  }
  Halo(const Halo&) = delete;
  Halo& operator=(const Halo&) = delete;
  ~Halo();

  /// Sets each ghost to the value that its cell had at the start. In between, the block's own
  /// cells may be read and written; the ghosts may not.
  void start_fill(const Exec& exec);
  void finish_fill(const Exec& exec);

  /// Adds each ghost, as it was at the start, to its cell. In between, own cells may be added to,
  /// but their sums are not complete. Only integer sums are the same for every decomposition.
  /// Throws `std::logic_error` unless every value is a number of 4 or 8 bytes.
  void start_sum(const Exec& exec);
  void finish_sum(const Exec& exec);

  /// Lets the messages of an exchange that is under way advance, without waiting.
  void progress();

 private:
  /// The cells that travel to or from other ranks: the ghosts, or the own cells that they stand
  /// for.
  struct Side {
    std::vector<Buffer<Row>> rows;  // for each field
    std::vector<Message> messages;
    std::optional<MirroredBuffer<std::uint64_t>> buffer;
  };

  Halo(MPI_Comm comm, const Decomposition& blocks, const HaloSettings& settings,
       const std::vector<StridedArray>& arrays, std::any owners);

  void lay_out(Side& side, const HaloPlan::Boxes& boxes, Transport transport) const;
  void move(const Exec& exec, Label label, RowMove how, const std::vector<Buffer<Row>>& rows,
            void* buffer) const;
  void send_in_pieces(const Exec& exec, const MirroredBuffer<std::uint64_t>& buffer,
                      PersistentExchange& exchange) const;
  void send(const Exec& exec, const Side& side, PersistentExchange& exchange);
  void receive(const Exec& exec, const Side& side, PersistentExchange& exchange, Label label,
               RowMove how);

  std::any owners_;  // copies of the Views
  std::vector<FieldRows> fields_;
  std::vector<Buffer<Row>> local_rows_;  // for each field: ghosts of this rank's own cells
  std::optional<HaloWindow> window_;
  Side ghosts_;
  Side shared_;
  std::optional<PersistentExchange> fill_;
  std::optional<PersistentExchange> sum_;
  PersistentExchange* under_way_ = nullptr;
  std::int64_t piece_words_;
  Launches local_moves_;
  Launches unpacking_;
  TrafficLog* log_;
};

}  // namespace godwit
