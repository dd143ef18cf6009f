#include "godwit/run/mesh_copy.hpp"

#include <bit>

#include "godwit/comm/hash.hpp"
#include "godwit/comm/partition.hpp"

namespace godwit {
namespace {

void pack(const FieldView<double>& field, const MeshShare::Overlap& overlap, int first_component,
          int components, std::span<double> packed) {
  const Box block = overlap.block;
  const std::int64_t begin = overlap.first;
  for_each_share(
      Exec(), "output:cells", begin, begin + overlap.count,
      KOKKOS_LAMBDA(std::int64_t first, std::int64_t last) {
        while (first < last) {
          const Int3 cell = block.cell(first);
          const auto row = std::min<std::int64_t>(last - first, block.upper[0] - cell[0]);
          const double* from = &field(cell, first_component);
          double* to = &packed[(first - begin) * components];
          if (components == field.components) {
            GODWIT_INDEPENDENT_ITERATIONS
            for (std::int64_t i = 0; i < row * components; ++i) to[i] = from[i];
          } else {  // One component.
            for (std::int64_t i = 0; i < row; ++i) to[i] = from[i * field.components];
          }
          first += row;
        }
      });
}

/// Calls `post(values, count)` for each message that a stretch of values needs.
template <class Post>
void in_messages(std::span<double> values, const Post& post) {
  constexpr std::int64_t most = max_piece_bytes / std::int64_t{sizeof(double)};
  for (std::int64_t at = 0; at < std::ssize(values); at += most) {
    post(&values[at], static_cast<int>(std::min<std::int64_t>(most, std::ssize(values) - at)));
  }
}

}  // namespace

MeshCopy::MeshCopy(const Communicator& comm, const Decomposition& blocks,
                   const FieldView<double>& field)
    : comm_(&comm), field_(field) {
  const int parts = requests_for(Partition{blocks.grid().volume(), comm.size()}.size(0));
  for (int part = 0; part < parts; ++part) parts_.emplace_back(blocks, comm.rank(), part, parts);
}

std::int64_t MeshCopy::cells_held(const MeshShare& part) const {
  std::int64_t cells = part.count;
  for (const MeshShare::Overlap& overlap : part.in_block) {
    if (overlap.rank != comm_->rank()) cells += overlap.count;
  }
  return cells;
}

std::int64_t MeshCopy::copy_words() const {
  std::int64_t cells = 0;
  for (const MeshShare& part : parts_) cells += cells_held(part);
  return cells * field_.components;
}

MeshCopy::Transfer MeshCopy::start_transfer(const MeshShare& part, int first_component,
                                            int components, std::span<double> memory,
                                            std::vector<MPI_Request>& requests) const {
  const auto take = [&](const MeshShare::Overlap& overlap) {
    const std::span<double> taken = memory.first(overlap.count * components);
    memory = memory.subspan(taken.size());
    return taken;
  };
  Transfer transfer;
  std::span<double> own;
  for (const MeshShare::Overlap& overlap : part.in_share) {
    const std::span<double> values = transfer.in_share.emplace_back(take(overlap));
    if (overlap.rank == comm_->rank()) {
      own = values;
      continue;
    }
    in_messages(values, [&](double* data, int count) {
      MPI_Irecv(data, count, MPI_DOUBLE, overlap.rank, 0, comm_->get(), &requests.emplace_back());
    });
  }
  for (const MeshShare::Overlap& overlap : part.in_block) {
    pack(field_, overlap, first_component, components,
         transfer.in_block.emplace_back(overlap.rank == comm_->rank() ? own : take(overlap)));
  }
  fence();
  for (std::size_t k = 0; k < part.in_block.size(); ++k) {
    const int rank = part.in_block[k].rank;
    if (rank == comm_->rank()) continue;
    in_messages(transfer.in_block[k], [&](const double* data, int count) {
      MPI_Isend(data, count, MPI_DOUBLE, rank, 0, comm_->get(), &requests.emplace_back());
    });
  }
  return transfer;
}

void MeshCopy::copy_to(std::span<double> memory, std::vector<MPI_Request>& requests) {
  for (const MeshShare& part : parts_) {
    copies_.push_back(start_transfer(part, 0, field_.components, memory, requests));
    memory = memory.subspan(cells_held(part) * field_.components);
  }
}

void MeshCopy::for_each_piece(HostBuffer& staging, const Visitor& visit) const {
  std::vector<double> piece;
  const auto assemble = [&](const MeshShare& part, const Transfer& transfer, int component,
                            int components) {
    piece.resize(part.count);
    for (std::size_t k = 0; k < part.in_share.size(); ++k) {
      const double* values = &transfer.in_share[k][component];
      part.for_each_row(part.in_share[k], [&](std::int64_t from, std::int64_t to, std::int64_t n) {
        for (std::int64_t i = 0; i < n; ++i) piece[to + i] = values[(from + i) * components];
      });
    }
  };
  for (int c = 0; c < field_.components; ++c) {
    for (std::size_t p = 0; p < parts_.size(); ++p) {
      const MeshShare& part = parts_[p];
      if (copies_.empty()) {
        std::vector<MPI_Request> requests;
        staging.reserve(cells_held(part));
        const Transfer transfer = start_transfer(part, c, 1, staging.span(), requests);
        MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
        assemble(part, transfer, 0, 1);
      } else {
        assemble(part, copies_[p], c, field_.components);
      }
      visit(c, part.first, piece);
    }
  }
}

std::uint64_t MeshCopy::digest_term(std::uint64_t salt) const {
  std::uint64_t sum = 0;
  for (std::size_t p = 0; p < parts_.size(); ++p) {
    const MeshShare& part = parts_[p];
    for (std::size_t k = 0; k < part.in_block.size(); ++k) {
      const double* value = copies_.at(p).in_block[k].data();
      part.for_each_row(part.in_block[k], [&](std::int64_t, std::int64_t at, std::int64_t n) {
        for (std::int64_t i = 0; i < n; ++i) {
          std::uint64_t h = hash(salt, part.first + at + i);
          for (int c = 0; c < field_.components; ++c) {
            h = hash(h, std::bit_cast<std::uint64_t>(*value++));
          }
          sum += h;
        }
      });
    }
  }
  return sum;
}

}  // namespace godwit
