#include "godwit/run/particle_copy.hpp"

#include <array>
#include <bit>

#include "godwit/comm/hash.hpp"
#include "godwit/comm/partition.hpp"
#include "godwit/device/loops.hpp"
#include "godwit/io/mesh_shares.hpp"

namespace godwit {
namespace {

/// Lists the chosen particles and returns their number. It goes by a hash of the id, since ids
/// follow patterns: the sites of a lattice, or multiples of a power of two.
std::int64_t choose(const Columns& columns, std::uint64_t stride, std::span<std::int64_t> list) {
  std::int64_t chosen = 0;
  Kokkos::parallel_scan(
      "output:sample", Range(0, std::ssize(list)),
      KOKKOS_LAMBDA(std::int64_t i, std::int64_t& before, bool last_pass) {
        if (hash_id(columns.id(i)) % stride != 0) return;
        if (last_pass) list[before] = i;
        ++before;
      },
      chosen);
  return chosen;
}

void gather(const Columns& columns, int column, std::span<const std::int64_t> list,
            std::span<double> to) {
  for_each_independent(
      "output:particles", std::ssize(to),
      KOKKOS_LAMBDA(std::int64_t k) { to[k] = columns(column, list[k]); });
}

}  // namespace

ParticleCopy::ParticleCopy(const Communicator& comm, const Particles& particles,
                           std::uint64_t stride)
    : store_(particles.columns()),
      size_(particles.size()),
      counts_(comm.rank() == 0 ? comm.size() : 0) {
  if (stride > 1) {
    indices_ = Buffer<std::int64_t>("sampled particles", size_);
    size_ = choose(store_, stride, indices_.span());
  }
  MPI_Gather(&size_, 1, MPI_UINT64_T, counts_.data(), 1, MPI_UINT64_T, 0, comm.get());
  MPI_Scan(&size_, &offset_, 1, MPI_INT64_T, MPI_SUM, comm.get());
  offset_ -= size_;
  total_ = comm.sum(size_);
}

void ParticleCopy::download(int column, std::int64_t first, std::span<double> to) const {
  if (indices_.size() > 0) {
    gather(store_, column, indices_.span().subspan(first), to);
  } else {
    copy_async<PinnedSpace, DeviceSpace>(
        to.data(), store_.words.data() + column * store_.stride + first, std::ssize(to));
  }
}

void ParticleCopy::copy_to(std::span<double> memory) {
  for (auto& [column, copy] : copies_) {
    copy = memory.first(size_);
    memory = memory.subspan(size_);
    download(column, 0, copy);
  }
  fence();
  indices_ = Buffer<std::int64_t>("sampled particles");
  copied_ = true;
}

void ParticleCopy::for_each_piece(
    const std::function<void(std::int64_t, std::int64_t)>& visit) const {
  const Partition pieces{size_, requests_for(size_)};
  for (int k = 0; k < pieces.ranks; ++k) visit(offset_ + pieces.begin(k), pieces.size(k));
}

std::span<const double> ParticleCopy::values(int column, std::int64_t first, std::int64_t count,
                                             HostBuffer& staging) const {
  first -= offset_;
  if (copied_) return copies_.at(column).subspan(first, count);
  if (!gpu_shapes && indices_.size() == 0) {
    return store_.words.subspan(column * store_.stride + first, count);
  }
  staging.reserve(count);
  download(column, first, staging.span().first(count));
  fence();
  return staging.span().first(count);
}

// Some particles at a time and column by column, so that the chains of multiplications vectorise.
std::uint64_t ParticleCopy::digest_term(std::uint64_t salt) const {
  std::uint64_t sum = 0;
  std::array<std::uint64_t, 512> hashes{};
  for (std::int64_t first = 0; first < size_; first += std::ssize(hashes)) {
    const std::int64_t count = std::min<std::int64_t>(std::ssize(hashes), size_ - first);
    hashes.fill(salt);
    for (const auto& [column, copy] : copies_) {
      const double* values = &copy[first];
      for (std::int64_t k = 0; k < count; ++k) {
        hashes[k] = hash(hashes[k], std::bit_cast<std::uint64_t>(values[k]));
      }
    }
    for (std::int64_t k = 0; k < count; ++k) sum += hashes[k];
  }
  return sum;
}

}  // namespace godwit
