#include "godwit/particles/ghost_particles.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <exception>
#include <stdexcept>
#include <utility>

#include "godwit/comm/errors.hpp"

namespace godwit {
namespace ghosts {
namespace {

using Slice = GhostParticles::Slice;
using Transfer = GhostParticles::Transfer;

/// One end of a transfer: some rows of a View, or of a buffer of records.
struct End {
  template <class T>
  KOKKOS_FORCEINLINE_FUNCTION T* row(std::int64_t k) const {
    const std::int64_t index = links != nullptr ? links[first + k].particle : first + k;
    return reinterpret_cast<T*>(data) + index * row_stride;
  }

  std::byte* data;
  std::int64_t row_stride;
  std::int64_t column_stride;
  std::int64_t first;
  const GhostPattern::Link* links;  // name the rows, unless they are consecutive
};

End in_view(const Slice& slice, std::int64_t first, const GhostPattern::Link* links = nullptr) {
  return {slice.data, slice.particle_stride, slice.column_stride, first, links};
}

End in_records(const Slice& slice, const MirroredBuffer<std::uint64_t>& buffer,
               std::int64_t record_bytes) {
  auto* data = reinterpret_cast<std::byte*>(buffer.device().data());
  return {data != nullptr ? data + slice.offset : data, record_bytes / slice.word_bytes, 1, 0,
          nullptr};
}

template <bool Adds, class T>
KOKKOS_FORCEINLINE_FUNCTION void store(T& target, T value) {
  if constexpr (Adds) {
    add_atomically(target, value);
  } else {
    target = value;
  }
}

template <class T, bool Adds>
void transfer_as(const Exec& exec, std::int64_t count, int columns, const End& from,
                 const End& to) {
  for_each_share(
      exec, Adds ? Label("ghosts: add") : Label("ghosts: copy"), 0, count,
      KOKKOS_LAMBDA(std::int64_t first, std::int64_t last) {
        for (int c = 0; c < columns; ++c) {
          for (std::int64_t k = first; k < last; ++k) {
            store<Adds>(to.row<T>(k)[c * to.column_stride], from.row<T>(k)[c * from.column_stride]);
          }
        }
      });
}

void copy(const Exec& exec, std::int64_t count, const Slice& slice, const End& from,
          const End& to) {
  with_word(slice.word_bytes, [&]<class T>(T /*word*/) {
    transfer_as<T, false>(exec, count, slice.columns, from, to);
  });
}

/// Integers are added without a sign, so that an overflow is defined.
void add(const Exec& exec, std::int64_t count, const Slice& slice, const End& from, const End& to) {
  const bool wide = slice.word_bytes == 8;
  const auto for_reals = wide ? transfer_as<double, true> : transfer_as<float, true>;
  const auto for_integers =
      wide ? transfer_as<std::uint64_t, true> : transfer_as<std::uint32_t, true>;
  const auto kernel = slice.kind == StridedArray::Kind::floating ? for_reals : for_integers;
  kernel(exec, count, slice.columns, from, to);
}

/// Copies the particles that some links name, and shifts them if the slice holds their positions.
void gather(const Exec& exec, std::int64_t count, const Slice& slice, const End& from,
            const End& to, const GhostPattern::Target* targets) {
  if (slice.transfer != Transfer::shift) {
    copy(exec, count, slice, from, to);
    return;
  }
  for_each(
      exec, "ghosts: copy and shift positions", count, KOKKOS_LAMBDA(std::int64_t k) {
        const Real3& shift = targets[from.links[from.first + k].target].shift;
        const double* particle = from.row<double>(k);
        auto* ghost = to.row<double>(k);
        for (int d = 0; d < 3; ++d) {
          ghost[d * to.column_stride] = particle[d * from.column_stride] + shift[d];
        }
      });
}

void list_messages(std::span<const GhostPattern::Partner> partners, std::int64_t record_bytes,
                   std::vector<Message>& messages) {
  messages.clear();
  for (const auto& [rank, count] : partners) {
    messages.push_back({rank, total_bytes(messages), count * record_bytes});
  }
}

Communicator checked(MPI_Comm parent, const Domain& domain, const Decomposition& blocks,
                     const GhostSettings& settings) {
  Communicator comm(parent);
  const auto bits = [](double value) { return std::bit_cast<std::uint64_t>(value); };
  std::uint64_t arguments = hash(bits(settings.distance), settings.half_shell ? 1 : 0);
  comm.agree<InputError>([&] {
    blocks.require_ranks_of(parent);
    if (blocks.grid() != domain.box()) {
      throw std::invalid_argument("the blocks and the domain have different cells");
    }
    double images = 1;
    for (const Axis& axis : domain.axes) {
      if (axis.period > 0) images *= 2 * settings.distance / axis.period + 3;
      arguments = hash(hash(hash(arguments, bits(axis.lower)), bits(axis.upper)), axis.cells);
      arguments = hash(arguments, static_cast<int>(axis.boundary));
    }
    if (!std::isfinite(settings.distance) || settings.distance < 0 || images > 1e6) {
      throw std::invalid_argument(
          "the ghosts' distance is negative, is not finite, or covers over 1e6 periodic images");
    }
  });
  for (const Cut& cut : blocks.cuts()) {
    arguments = hash(hash(hash(arguments, cut.axis), cut.cell), cut.leaf);
  }
  for (const int owner : blocks.leaf_owners()) arguments = hash(arguments, owner);
  if (!comm.all_equal(arguments)) {
    throw InputError("the ranks give ghost particles different domains, blocks or settings");
  }
  return comm;
}

}  // namespace
}  // namespace ghosts

GhostParticles::GhostParticles(MPI_Comm comm, const Domain& domain, const Decomposition& blocks,
                               const GhostSettings& settings)
    : comm_(ghosts::checked(comm, domain, blocks, settings)),
      transport_(choose_transport(comm_, settings.gpu_aware)),
      pattern_(comm_, domain, blocks, settings.distance, settings.half_shell),
      log_(settings.log),
      own_records_("records of particles that have ghosts", transport_),
      ghost_records_("records of ghosts", transport_),
      fill_(comm_),
      sum_(comm_) {}

GhostParticles::~GhostParticles() {
  if (under_way_ == nullptr) return;
  if (std::uncaught_exceptions() == 0) {
    under_way_->exchange.finish();
  } else {  // A rank that is throwing must not wait for the others.
    own_records_.abandon();
    ghost_records_.abandon();
  }
}

std::int64_t GhostParticles::find(const Exec& exec, std::int64_t count,
                                  const PositionList& positions,
                                  std::optional<std::int64_t> first_ghost) {
  if (under_way_ != nullptr) throw std::logic_error("the ghosts' last exchange is not finished");
  if (first_ghost.value_or(count) < count) {
    throw std::invalid_argument("the first ghost's index is that of an own particle");
  }
  launches_.order_before(exec);
  pattern_.find(exec, count, positions);
  first_ghost_ = first_ghost.value_or(count);
  fill_.record_bytes = sum_.record_bytes = 0;
  found_ = true;
  return size();
}

// A record holds the Views one after another, each from a multiple of its words' size.
void GhostParticles::lay_out(Transfer transfer, std::span<const StridedArray> arrays) {
  const auto round_up = [](std::int64_t bytes, std::int64_t unit) {
    return (bytes + unit - 1) / unit * unit;
  };
  slices_.clear();
  std::int64_t bytes = 0;
  for (const StridedArray& array : arrays) {
    if (array.extents[0] < first_ghost_ + size()) {
      throw std::invalid_argument("a View has no room for the ghosts");
    }
    if (transfer == Transfer::add && array.kind == StridedArray::Kind::other) {
      throw std::invalid_argument("ghosts can sum only numbers of 4 or 8 bytes");
    }
    if (array.data != nullptr && std::ranges::count(arrays, array.data, &StridedArray::data) > 1) {
      throw std::invalid_argument("ghosts were given one View twice");
    }
    bytes = round_up(bytes, array.word_bytes);
    // One slice for each word of a value, and each index past the second.
    std::int64_t slices = array.words_per_value;
    for (int d = 2; d < array.dimensions; ++d) slices *= array.extents[d];
    for (std::int64_t slice = 0; slice < slices; ++slice) {
      std::int64_t word = slice % array.words_per_value;
      for (std::int64_t d = 2, rest = slice / array.words_per_value; rest > 0; ++d) {
        word += rest % array.extents[d] * array.strides[d];
        rest /= array.extents[d];
      }
      slices_.push_back({array.data + (array.data != nullptr ? word * array.word_bytes : 0),
                         array.strides[0], array.strides[1], static_cast<int>(array.extents[1]),
                         array.word_bytes, array.kind, transfer, bytes});
      bytes += array.extents[1] * array.word_bytes;
    }
    if (transfer == Transfer::shift) transfer = Transfer::copy;
  }
  record_bytes_ = round_up(std::max<std::int64_t>(bytes, 1), word_bytes);
}

void GhostParticles::connect(Channel& channel) {
  if (channel.record_bytes == record_bytes_) return;
  if (!std::exchange(channel.used, true) && !comm_.all_equal(record_bytes_)) {
    throw InputError("the ranks give ghost particles Views of different types or columns");
  }
  const std::array room{own_records_.room().size(), ghost_records_.room().size()};
  own_records_.reserve(pattern_.sent() * record_bytes_ / word_bytes);
  ghost_records_.reserve(pattern_.received() * record_bytes_ / word_bytes);
  if (room != std::array{own_records_.room().size(), ghost_records_.room().size()}) {
    fill_.record_bytes = sum_.record_bytes = 0;
  }
  const bool fills = &channel == &fill_;
  ghosts::list_messages(pattern_.receivers(), record_bytes_,
                        fills ? channel.sends : channel.receives);
  ghosts::list_messages(pattern_.senders(), record_bytes_,
                        fills ? channel.receives : channel.sends);
  channel.exchange.connect((fills ? own_records_ : ghost_records_).room(), channel.sends,
                           (fills ? ghost_records_ : own_records_).room(), channel.receives,
                           own_records_.mirror_on_host());
  channel.record_bytes = record_bytes_;
}

void GhostParticles::start(const Exec& exec, Transfer transfer,
                           std::span<const StridedArray> arrays) {
  if (!found_) throw std::logic_error("ghosts were exchanged before they had been found");
  if (under_way_ != nullptr) throw std::logic_error("the ghosts' last exchange is not finished");
  const bool sums = transfer == Transfer::add;
  Channel& channel = sums ? sum_ : fill_;
  lay_out(transfer, arrays);
  connect(channel);
  launches_.order_before(exec);

  const std::int64_t images = pattern_.own_images();
  const MirroredBuffer<std::uint64_t>& outbox = sums ? ghost_records_ : own_records_;
  for (const Slice& slice : slices_) {
    const ghosts::End records = ghosts::in_records(slice, outbox, record_bytes_);
    if (sums) {
      ghosts::copy(exec, pattern_.received(), slice, ghosts::in_view(slice, first_ghost_ + images),
                   records);
    } else {
      ghosts::gather(exec, pattern_.sent(), slice, ghosts::in_view(slice, images, pattern_.links()),
                     records, pattern_.targets());
    }
  }
  // This fence also ends the last unpacking, whose buffer MPI now writes to.
  if (!channel.sends.empty() || !channel.receives.empty()) {
    outbox.to_mirror(total_bytes(channel.sends) / word_bytes, exec);
  }
  channel.exchange.start();
  under_way_ = &channel;
  if (log_ != nullptr) log_->count(channel.sends);

  for (const Slice& slice : slices_) {
    const ghosts::End particles = ghosts::in_view(slice, 0, pattern_.links());
    const ghosts::End copies = ghosts::in_view(slice, first_ghost_);
    if (sums) {
      ghosts::add(exec, images, slice, copies, particles);
    } else {
      ghosts::gather(exec, images, slice, particles, copies, pattern_.targets());
    }
  }
  launches_.note(exec);
}

void GhostParticles::progress() {
  if (under_way_ != nullptr) under_way_->exchange.progress();
}

void GhostParticles::finish(const Exec& exec) {
  if (under_way_ == nullptr) throw std::logic_error("no exchange of ghosts has been started");
  Channel& channel = *std::exchange(under_way_, nullptr);
  channel.exchange.finish();
  launches_.order_before(exec);

  const bool sums = &channel == &sum_;
  const std::int64_t images = pattern_.own_images();
  const MirroredBuffer<std::uint64_t>& inbox = sums ? own_records_ : ghost_records_;
  inbox.to_device(0, total_bytes(channel.receives) / word_bytes, exec);
  for (const Slice& slice : slices_) {
    const ghosts::End records = ghosts::in_records(slice, inbox, record_bytes_);
    if (sums) {
      ghosts::add(exec, pattern_.sent(), slice, records,
                  ghosts::in_view(slice, images, pattern_.links()));
    } else {
      ghosts::copy(exec, pattern_.received(), slice, records,
                   ghosts::in_view(slice, first_ghost_ + images));
    }
  }
  launches_.note(exec);
}

}  // namespace godwit
