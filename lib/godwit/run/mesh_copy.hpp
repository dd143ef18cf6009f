#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "godwit/grid/field.hpp"
#include "godwit/io/mesh_shares.hpp"
#include "godwit/run/particle_copy.hpp"

namespace godwit {

/// Brings this rank's share of a mesh to the host: a piece at a time from the ranks' fields, or all
/// at once with `copy_to`, after which any thread may read it.
class MeshCopy {
 public:
  /// The communicator must carry nothing but the messages of such copies.
  MeshCopy(const Communicator& comm, const Decomposition& blocks, const FieldView<double>& field);

  std::int64_t copy_words() const;
  /// Collective. It uses the first `copy_words` of the memory of a `HostBuffer`, and does not wait
  /// for its messages. Their requests are added to the list.
  void copy_to(std::span<double> memory, std::vector<MPI_Request>& requests);

  /// Collective, unless there is a copy, whose messages must then have arrived. Calls
  /// `visit(component, index in the file, values)` for each of this rank's few pieces.
  using Visitor = std::function<void(int, std::int64_t, std::span<const double>)>;
  void for_each_piece(HostBuffer& staging, const Visitor& visit) const;

  /// This rank's term of the digest, from a copy. It needs none of the messages.
  std::uint64_t digest_term(std::uint64_t salt) const;

 private:
  /// Some components of the cells of each overlap, side by side as in a field.
  struct Transfer {
    std::vector<std::span<double>> in_block;
    std::vector<std::span<double>> in_share;
  };

  /// How many cells are packed or received for a part of the share.
  std::int64_t cells_held(const MeshShare& part) const;
  Transfer start_transfer(const MeshShare& part, int first_component, int components,
                          std::span<double> memory, std::vector<MPI_Request>& requests) const;

  const Communicator* comm_;
  FieldView<double> field_;
  std::vector<MeshShare> parts_;
  std::vector<Transfer> copies_;  // of each part, or none
};

}  // namespace godwit
