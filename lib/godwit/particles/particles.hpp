#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "godwit/domain/box.hpp"
#include "godwit/math/dimension.hpp"
#include "godwit/particles/leaver_list.hpp"

namespace godwit {

/// A particle is a row of 8-byte columns: its position, its id, then its model's attributes.
inline constexpr int position_column = 0;
inline constexpr int id_column = 3;
inline constexpr int first_attribute_column = 4;

struct Attribute {
  std::string name;
  int components = 1;
  Dimension dimension{};
  /// A wall that reflects a particle reverses this vector's normal component. At most one has it.
  bool reflects = false;
  double steps_ahead = 0;  // of the position, in time
};

/// A kind of particle, as a model declares it.
struct Species {
  std::string name;
  std::vector<Attribute> attributes;
  double abundance = 1;  // its number, over the model's `expected_particles`

  int columns() const;
  /// The first column of the attribute that reflects, or -1.
  int reflecting_column() const;
};

struct Motion {
  Real3 position;
  Real3 velocity;
};

/// A particle as it starts.
struct InitialParticle {
  std::uint64_t id;
  Motion motion;
};

/// Particles as kernels see them.
struct Columns {
  KOKKOS_FORCEINLINE_FUNCTION double& operator()(int column, std::int64_t i) const {
    return words[column * stride + i];
  }

  KOKKOS_FORCEINLINE_FUNCTION Real3 vector(int column, std::int64_t i) const {
    return {(*this)(column, i), (*this)(column + 1, i), (*this)(column + 2, i)};
  }

  KOKKOS_FORCEINLINE_FUNCTION void set_vector(int column, std::int64_t i, const Real3& v) const {
    for (int d = 0; d < 3; ++d) (*this)(column + d, i) = v[d];
  }

  KOKKOS_FORCEINLINE_FUNCTION Real3 position(std::int64_t i) const {
    return vector(position_column, i);
  }

  /// An id's 64 bits are kept as they are in a `double`, which is only ever copied.
  KOKKOS_FORCEINLINE_FUNCTION std::uint64_t id(std::int64_t i) const {
    return portable::bit_cast<std::uint64_t>((*this)(id_column, i));
  }

  KOKKOS_FORCEINLINE_FUNCTION void set_id(std::int64_t i, std::uint64_t value) const {
    (*this)(id_column, i) = portable::bit_cast<double>(value);
  }

  std::span<double> words;
  std::int64_t stride;  // from one column to the next
  int count;            // of columns
};

/// One rank's particles of one species, on the device, in no particular order.
class Particles {
 public:
  explicit Particles(Species species);

  const Species& species() const { return species_; }
  std::int64_t size() const { return size_; }
  /// Valid until the store grows.
  Columns columns() const { return {words_.span(), capacity_, column_count_}; }

  /// The same memory with the indices (particle, column): all columns, or those of the position.
  using View = Kokkos::View<double**, Kokkos::LayoutLeft, DeviceSpace, Kokkos::MemoryUnmanaged>;
  View view() const { return View(words_.span().data(), capacity_, column_count_); }
  View positions() const { return View(words_.span().data(), capacity_, 3); }

  /// Makes room for `count` particles, with some to spare.
  void reserve(std::int64_t count) { reserve(count, size_); }
  /// The same, and it keeps the first `keep`, which during a migration may be more than `size`.
  void reserve(std::int64_t count, std::int64_t keep);
  /// Keeps the first particles; new ones are uninitialised.
  void resize(std::int64_t count);

  /// Moves to a smaller store if under a third of this one is used.
  void trim();

  /// The bytes that a store takes when it has been made ready for `count` particles.
  static double bytes(const Species& species, double count);

  /// The room for the list that a push returns.
  LeaverList& leaver_list() { return leaver_list_; }

  /// Changes whenever particles move or change places, which outdates any list of leavers.
  std::uint64_t version() const { return version_; }
  void outdate_leavers() { ++version_; }

 private:
  void reallocate(std::int64_t capacity, std::int64_t keep);
  void reallocate_through_host(std::int64_t capacity, std::int64_t keep);

  Species species_;
  int column_count_;
  std::int64_t size_ = 0;
  std::int64_t capacity_ = 0;
  Buffer<double> words_;
  LeaverList leaver_list_;
  std::uint64_t version_ = 0;
};

}  // namespace godwit
