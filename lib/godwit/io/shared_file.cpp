#include "godwit/io/shared_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <random>
#include <stdexcept>
#include <utility>

#include "godwit/comm/hash.hpp"

namespace godwit {
namespace {

/// A sum, so that the loop vectorises. Each term depends on the value's place.
std::uint64_t checksum(std::span<const double> values) {
  constexpr std::uint64_t odd_multiplier = 0x9e3779b97f4a7c15;  // spreads a place over all bits
  std::uint64_t sum = 0;
  for (std::size_t k = 0; k < values.size(); ++k) {
    sum += hash(k * odd_multiplier, std::bit_cast<std::uint64_t>(values[k]));
  }
  return sum;
}

}  // namespace

void SharedFile::name_partial(std::uint64_t number) {
  partial_ = partial_path(plan_.path, fmt::format("-{:x}", number));
}

void SharedFile::create(std::uint64_t digest, std::span<std::uint64_t> layout) {
  // A new name each time: an NFS client may still take an old one for the file that it once named.
  layout[0] = std::random_device()();
  name_partial(layout[0]);
  create_folder(partial_.parent_path());
  remove_partials(partial_.parent_path());
  // HDF5 may crash after a write has failed, so a full disk must show before it is involved.
  File(partial_, "w").reserve(plan_.data_bytes + plan_.structure_bytes);
  h5::Handle file = h5::create_file(partial_);  // This gives the space up again.
  plan_.lay_out(file, digest);
  for (std::size_t k = 0; k < plan_.datasets.size(); ++k) {
    layout[1 + k] = H5Dget_offset(h5::open(file, plan_.datasets[k]));  // none, if it is empty
  }
  file.close();
  File(partial_, "r+").reserve(static_cast<std::int64_t>(fs::file_size(partial_)));
}

void SharedFile::set_layout(std::span<const std::uint64_t> layout) {
  name_partial(layout[0]);
  offsets_.assign(layout.begin() + 1, layout.end());
}

File SharedFile::open(const char* mode) const {
  File file(partial_, mode);
  file.bypass_nfs_cache();
  return file;
}

void SharedFile::write(const Piece& piece) {
  if (piece.values.empty()) return;
  const auto dataset = static_cast<std::size_t>(std::ranges::find(plan_.datasets, piece.dataset) -
                                                plan_.datasets.begin());
  if (dataset == offsets_.size() || offsets_[dataset] == HADDR_UNDEF) {
    throw std::logic_error(fmt::format("{} has no place in the file", piece.dataset));
  }
  if (!file_) file_ = open("r+");
  const auto offset = static_cast<std::int64_t>(offsets_[dataset] + piece.first * sizeof(double));
  written_.push_back({dataset, offset, piece.values.size(), checksum(piece.values)});
  file_->write_at(offset, std::as_bytes(piece.values));
}

void SharedFile::sync() {
  if (std::optional<File> file = std::exchange(file_, std::nullopt)) file->sync();
}

void SharedFile::verify() const {
  if (written_.empty()) return;
  File file = open("r");
  std::vector<double> buffer(std::ranges::max(written_, {}, &Written::size).size);
  for (const Written& piece : written_) {
    const auto stored = std::span(buffer).first(piece.size);
    if (file.read_at(piece.offset, std::as_writable_bytes(stored)) &&
        checksum(stored) == piece.checksum) {
      continue;
    }
    throw std::runtime_error(plan_.datasets[piece.dataset] +
                             " does not read back as it was written");
  }
}

void SharedFile::publish() const { godwit::publish(partial_, plan_.path); }

void SharedFile::discard() const noexcept {
  std::error_code not_there;
  fs::remove(partial_, not_there);
}

}  // namespace godwit
