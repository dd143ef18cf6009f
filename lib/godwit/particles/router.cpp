#include "godwit/particles/router.hpp"

#include <array>
#include <limits>
#include <stdexcept>
#include <vector>

#include "godwit/comm/hops.hpp"
#include "godwit/device/loops.hpp"
#include "godwit/particles/binning.hpp"

namespace godwit {
namespace {

/// A caller's positions or velocities, as kernels see them.
struct StridedVectors {
  StridedVectors() = default;
  StridedVectors(const StridedArray& array, std::int64_t count)
      : data(reinterpret_cast<double*>(array.data)),
        size(array.extents[0]),
        particle_stride(array.strides[0]),
        axis_stride(array.strides[1]) {
    if (array.extents[1] != 3 || size < count || count < 0) {
      throw std::invalid_argument("positions and velocities need three values for every particle");
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION double& operator()(std::int64_t i, int axis) const {
    return data[i * particle_stride + axis * axis_stride];
  }
  KOKKOS_FORCEINLINE_FUNCTION Real3 operator[](std::int64_t i) const {
    return {(*this)(i, 0), (*this)(i, 1), (*this)(i, 2)};
  }

  double* data = nullptr;
  std::int64_t size = 0;
  std::int64_t particle_stride = 0;
  std::int64_t axis_stride = 0;
};

Box own_block(MPI_Comm comm, const Domain& domain, const Decomposition& blocks) {
  blocks.require_ranks_of(comm);
  if (blocks.grid() != domain.box()) {
    throw std::invalid_argument(
        "the domain and the decomposition differ in their numbers of cells");
  }
  int rank = 0;
  MPI_Comm_rank(comm, &rank);
  return blocks.block(rank).empty() ? Box{} : blocks.block(rank);
}

/// Applies the boundary, and lists the particles that are then outside the block.
struct FindLeavers {
  KOKKOS_FORCEINLINE_FUNCTION bool leaves(std::int64_t i) const {
    Real3 x = positions[i];
    if (block.contains(x)) return false;
    const bool left = leaves_block(domain, block, x, [&](int d) { velocities(i, d) *= -1; });
    for (int d = 0; d < 3; ++d) positions(i, d) = x[d];
    return left;
  }

  KOKKOS_FORCEINLINE_FUNCTION void operator()(std::int64_t first, std::int64_t last) const {
    for (std::int64_t i = first; i < last; ++i) {
      if (leaves(i)) leavers.add(i);
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Team& team) const {
    leavers.add_by_team(team, [&](std::int64_t i) { return leaves(i); });
  }

  Domain domain;
  BlockBounds block;
  StridedVectors positions;
  StridedVectors velocities;
  LeaverList::Writer leavers;
};

KOKKOS_FORCEINLINE_FUNCTION bool absorbed(const Domain& domain, const Real3& x) {
  const auto beyond_wall = [&](int d) { return domain[d].absorbs(x[d]); };
  return !domain.lost(x) && (beyond_wall(0) || beyond_wall(1) || beyond_wall(2));
}

std::vector<Router::Plane> planes_of(const Domain& domain, const Decomposition& blocks) {
  std::vector<Router::Plane> planes;
  for (const Cut& cut : blocks.cuts())
    planes.push_back({domain[cut.axis].first_position(cut.cell), cut.axis, cut.leaf});
  return planes;
}

/// The tree of cuts, in preorder, as kernels see it.
struct OwnerTree {
  /// The owner of a position in the domain. Narrows `bounds`, those of the domain, to a part of the
  /// owner's block that holds the position.
  KOKKOS_FORCEINLINE_FUNCTION int find(const Real3& x, BlockBounds& bounds) const {
    int first = 0;
    for (int last = static_cast<int>(planes.size()) + 1, node = 0; last - first > 1;) {
      const Router::Plane plane = planes[node];
      bool below = false;
      // Not indexed by the axis: a run-time index would put both in a GPU's slow local memory.
      for_each_axis([&](int d) {
        if (d != plane.axis) return;
        below = x[d] < plane.position;
        (below ? bounds.upper : bounds.lower)[d] = plane.position;
      });
      node += below ? 1 : plane.leaf - first;
      first = below ? first : plane.leaf;
      last = below ? plane.leaf : last;
    }
    return leaf_owners.empty() ? first : leaf_owners[first];
  }

  std::span<const Router::Plane> planes;
  std::span<const int> leaf_owners;
};

/// A chunk's leavers go to few ranks. A CPU thread looks up only the first for each rank, and finds
/// the others by a vectorised test against that block.
struct FindDestinations {
  using Coordinates = std::array<std::array<double, chunk_size>, 3>;
  static constexpr int invalid = no_rank - 1;
  static constexpr int unknown = no_rank - 2;

  KOKKOS_FORCEINLINE_FUNCTION void operator()(std::int64_t first, std::int64_t last) const {
    Coordinates x{};
    std::array<std::int64_t, chunk_size> found{};
    for (; first < last; first += chunk_size) {
      const int length = chunk_length(first, last);
      load_positions(first, length, x);
      found.fill(unknown);
      for (int j = 0; j < length; ++j) {
        if (found[j] != unknown) continue;
        const Real3 position{x[0][j], x[1][j], x[2][j]};
        if (!domain.contains(position)) {
          found[j] = absorbed(domain, position) ? no_rank : invalid;
          continue;
        }
        BlockBounds block = whole;
        const int owner = tree.find(position, block);
        for (int k = 0; k < chunk_size; ++k) {
          found[k] = block.contains({x[0][k], x[1][k], x[2][k]}) ? owner : found[k];
        }
      }
      for (int j = 0; j < length; ++j) destinations[first + j] = static_cast<int>(found[j]);
    }
  }

  /// An index that is out of range gets a position that is not a number.
  KOKKOS_FORCEINLINE_FUNCTION void load_positions(std::int64_t first, int length,
                                                  Coordinates& x) const {
    const std::int64_t start = leavers[first];
    std::int64_t scattered = start < 0 || start + length > positions.size ? 1 : 0;
    for (int j = 0; j < length; ++j) scattered |= leavers[first + j] ^ (start + j);
    for (int d = 0; d < 3; ++d) {
      if (scattered == 0 && positions.particle_stride == 1) {  // as the CPU's push leaves them
        const double* const column = &positions(start, d);
        for (int j = 0; j < length; ++j) x[d][j] = column[j];
        continue;
      }
      for (int j = 0; j < length; ++j) {
        const std::int64_t i = leavers[first + j];
        x[d][j] = i >= 0 && i < positions.size ? positions(i, d)
                                               : std::numeric_limits<double>::quiet_NaN();
      }
    }
  }

  Domain domain;
  BlockBounds whole;
  OwnerTree tree;
  StridedVectors positions;
  IntegerList leavers;
  int* destinations;
};

void shorten_to_hops(const Exec& exec, std::span<int> destinations, int rank, int ranks) {
  for_each_share(
      exec, "router: next hops", 0, std::ssize(destinations),
      KOKKOS_LAMBDA(std::int64_t first, std::int64_t last) {
        for (std::int64_t k = first; k < last; ++k) {
          if (destinations[k] >= 0) destinations[k] = next_hop(rank, destinations[k], ranks);
        }
      });
}

}  // namespace

Router::Router(MPI_Comm comm, const Domain& domain, const Decomposition& blocks)
    : domain_(domain),
      bounds_(domain, own_block(comm, domain, blocks)),
      planes_("cuts", planes_of(domain, blocks)),
      leaf_owners_("owners of blocks", blocks.leaf_owners()),
      ranks_(blocks.ranks()) {
  MPI_Comm_rank(comm, &rank_);
  destinations_.shrink();
}

IntegerList Router::find_leavers(const Exec& exec, std::int64_t count,
                                 const StridedArray& positions, const StridedArray* velocities) {
  if (velocities == nullptr && domain_.has(Boundary::reflect)) {
    throw std::invalid_argument("a reflecting wall needs the particles' velocities");
  }
  const StridedVectors x(positions, count);
  const StridedVectors v =
      velocities != nullptr ? StridedVectors(*velocities, count) : StridedVectors();
  leavers_.open(exec, count);
  const FindLeavers kernel{domain_, bounds_, x, v, leavers_.writer()};
  const Label label = "router: find leavers";
  if constexpr (gpu_shapes) {
    for_each_team(exec, label, 0, count, longest_stretch / 2, LeaverList::Writer::scratch_bytes,
                  kernel);
  } else {
    for_each_share(exec, label, 0, count, kernel);
  }
  leavers_.start_reading(exec);
  return leavers_.read();
}

IntegerList Router::find_destinations(const Exec& exec, const IntegerList& leavers,
                                      const StridedArray& positions) {
  leavers.require_current();
  ++generation_;
  if (destinations_.size() > 4 * leavers.size() + harmless_bytes / 4) destinations_.shrink();
  destinations_.reserve(leavers.size());
  for_each_share(exec, "router: find destinations", 0, leavers.size(),
                 FindDestinations{domain_,
                                  {domain_, domain_.box()},
                                  {planes_.span(), leaf_owners_.span()},
                                  {positions, 0},
                                  leavers,
                                  destinations_.span().data()});
  if (in_hops_ && hop_count(ranks_) > 1) {
    shorten_to_hops(exec, destinations_.span().first(leavers.size()), rank_, ranks_);
  }
  IntegerList list(destinations_.span().data(), leavers.size(), &generation_);
  list.numbered_for = rank_;
  return list;
}

}  // namespace godwit
