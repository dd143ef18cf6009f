// Gathers and deposits for a chunk of particles. Weights are found for a vector of particles at a
// time. A wide shape then meets the grid one particle at a time, with a whole cell in each step.
#pragma once

#include "godwit/models/cpu/octet.hpp"
#include "godwit/models/cpu/plasma_grid.hpp"
#include "godwit/models/plasma/kernels.hpp"

namespace godwit::cpu {

using Offsets = Lanes<std::int64_t>;

/// A value for each point of a shape along one axis, and each particle.
template <int Order>
using PointLanes = std::array<Lanes<double>, Order + 1>;

/// Calls `body` with the points of a shape. In three dimensions they are constants, so that its
/// loops are unrolled.
template <int Order, class Body>
GODWIT_INLINE void with_points(const plasma::Geometry& geometry, const Body& body) {
  if (geometry.varies == Real3{1, 1, 1}) {
    body(on_every_axis(Order + 1));
  } else {
    body(plasma::points<Order>(geometry));
  }
}

/// A cell of `N` components, with a constant step along x. That suits a loop over `points`, which
/// never steps along an axis of one cell.
template <int N, class T>
GODWIT_INLINE Cell<T> first_point(const Cell<T>& cell) {
  return {cell.values, {N, cell.next[1], cell.next[2]}};
}

/// What a thread adds to.
template <int N>
using Sums = decltype(std::declval<Depositor<N>>().field_for(0));

/// Where the particles of a chunk are in a field.
template <int Order>
struct Places {
  template <class Field>
  GODWIT_INLINE Places(const plasma::Geometry& geometry, const Field& field,
                       const ParticleChunk& chunk) {
    for_each_vector([&](int j) {
      const Simd3 x = chunk.positions(j);
      const Simd3 own_cell = geometry.cell<Order>(x);
      cell.store(j, own_cell);
      within.store(j, geometry.within<Order>(own_cell, x));
      offsets.store(j, field.offset(own_cell));
    });
  }

  /// For each particle of a vector, what lies as far from its cell as `value` from the first cell.
  GODWIT_INLINE Simd pick(int j, const double& value) const {
    return from_lanes([&](int lane) { return (&value)[offsets[j + lane]]; });
  }

  /// The places must be those in E.
  GODWIT_INLINE Simd3 electric(int j, const plasma::Lorentz<Order>& force) const {
    using namespace plasma;
    const Cell<double> e = force.e.at(0);
    if constexpr (Order == 1) {
      return gather_electric(within.load(j), [&](int d, int k) GODWIT_INLINE_LAMBDA {
        return pick(j, on_edge(e, d, k));
      });
    } else {
      return gather<Order, false>(force.geometry, within.load(j), [&](int d, auto... point) {
        return pick(j, at_point(e, point...)[d]);
      });
    }
  }

  VectorLanes cell;
  VectorLanes within;
  Offsets offsets;
};

template <int Order>
struct PlasmaPush : plasma::PushAndDeposit<Order> {
  PlasmaPush(const plasma::PushAndDeposit<Order>& plain, const std::optional<PlasmaGrid>& grid,
             std::int64_t particles)
      : plasma::PushAndDeposit<Order>(plain),
        fields(grid->fields()),
        slots(grid->slots(particles)) {}

  /// For the few particles after the last chunk. Inlined, it would double the time to compile.
  __attribute__((noinline)) Real3 operator()(const Columns& particles, std::int64_t i,
                                             const Real3& x) const {
    return plasma::PushAndDeposit<Order>::operator()(particles, i, x);
  }

  GridView<double, 8> fields;
  Depositor<8> slots;
};
template <>
struct PlasmaPush<1> : plasma::PushAndDeposit<1> {
  PlasmaPush(const PushAndDeposit& plain, const std::optional<PlasmaGrid>&, std::int64_t)
      : PushAndDeposit(plain) {}
};

/// E and B at the particles of a chunk.
template <int Order>
class Fields {
 public:
  GODWIT_INLINE Fields(const PlasmaPush<Order>& kernel, const Places<Order>& places) {
    using namespace plasma;
    const Geometry& geometry = kernel.force.geometry;
    Vector3<PointLanes<Order>> whole;
    Vector3<PointLanes<Order>> half;
    Offsets offsets;
    for_each_vector([&](int j) {
      offsets.store(j, kernel.fields.offset(places.cell.load(j)));
      const auto whole_weights = splines<Order>(geometry, places.within.load(j));
      const auto half_weights = splines<Order - 1>(geometry, places.within.load(j));
      for_each_axis([&](int d) {
        unroll<Order + 1>([&](int i) {
          whole[d][i].store(j, whole_weights[d][i]);
          half[d][i].store(j, half_weights[d][i]);
        });
      });
    });
    const auto halfway = per_axis(
        [](int axis) { return OctetChoice([=](int n) { return (n % 3 == axis) == (n < 3); }); });
    with_points<Order>(geometry, [&](const Int3& count) GODWIT_INLINE_LAMBDA {
      for (int j = 0; j < chunk_size; ++j) {
        const Cell<double> lowest = first_point<8>(kernel.fields.at(offsets[j]));
        fetch_later_layer(lowest.ahead(2, Order));
        values_[j] = interpolate<Order>(
            count, [&](int d, int i) { return halfway[d](half[d][i][j], whole[d][i][j]); },
            [&](auto... point) { return Octet<double>::load(at_point(lowest, point...).values); });
      }
    });
  }

  GODWIT_INLINE std::array<Simd3, 2> load(int j) const {
    const auto f = from_octets(&values_[j]);
    return {{{f[0], f[1], f[2]}, {f[3], f[4], f[5]}}};
  }

 private:
  std::array<Octet<double>, chunk_size> values_;
};

template <>
class Fields<1> {
 public:
  GODWIT_INLINE Fields(const PlasmaPush<1>& kernel, const Places<1>& places)
      : force_(&kernel.force), places_(&places) {}

  GODWIT_INLINE std::array<Simd3, 2> load(int j) const {
    const Cell<double> b{force_->b.values, force_->e.next};
    const auto face = [&](int d, int k) GODWIT_INLINE_LAMBDA {
      return places_->pick(j, plasma::on_face(b, d, k));
    };
    fetch_later_layer(force_->e.at(places_->offsets[j]));
    fetch_later_layer(Cell<double>{b.values + places_->offsets[j], b.next});
    return {places_->electric(j, *force_), plasma::gather_magnetic(places_->within.load(j), face)};
  }

 private:
  const plasma::Lorentz<1>* force_;
  const Places<1>* places_;
};

/// Adds the currents of up to a chunk of segments to the grid.
template <int Order>
class Currents {
 public:
  GODWIT_INLINE Currents(const PlasmaPush<Order>& kernel, std::int64_t first)
      : kernel_(&kernel), sums_(kernel.slots.field_for(first)) {}

  GODWIT_INLINE void take(int j, const Simd3& cell, const plasma::Segment<Simd>& segment) {
    const plasma::Esirkepov<Order, Simd> factors(kernel_->force.geometry, segment, kernel_->units);
    offsets_.store(j, sums_.offset(cell));
    unroll<octets>([&](int part) {
      const auto in_row = [&](auto& row, const auto& factor) {
        to_octets(
            [&](int n) {
              const Slot slot = row_slots[n];
              return Order == 3 && slot.x == 2 ? Simd(0.0)
                                               : factor(slot.component, 2 * part + slot.x);
            },
            [&](int lane, const Octet<double>& octet) { row[part][j + lane] = octet; });
      };
      in_row(main_.x, [&](int d, int i) { return factors.main(d, 0, i); });
      in_row(correction_.x, [&](int d, int i) { return factors.correction(d, 0, i); });
    });
    unroll<2>([&](int k) {
      const int axis = k + 1;
      unroll<Order + 1>([&](int i) {
        main_.along[k][i].store(j, factors.main(axis, axis, i));
        main_.across[k][i].store(j, factors.main(0, axis, i));
        correction_.along[k][i].store(j, factors.correction(axis, axis, i));
        correction_.across[k][i].store(j, factors.correction(0, axis, i));
      });
    });
  }

  GODWIT_INLINE void add(int segments) const {
    const std::array along{OctetChoice([](int n) { return row_slots[n].component == 1; }),
                           OctetChoice([](int n) { return row_slots[n].component == 2; })};
    with_points<Order>(kernel_->force.geometry, [&](Int3 count) GODWIT_INLINE_LAMBDA {
      count[0] = count[0] > 1 ? octets : 1;
      for (int s = 0; s < segments; ++s) {
        const auto octets_of = [&](const Factors& factors) {
          Vector3<std::array<Octet<double>, Order + 1>> found;
          unroll<octets>([&](int i) { found[0][i] = factors.x[i][s]; });
          unroll<2>([&](int k) {
            unroll<Order + 1>([&](int i) {
              found[k + 1][i] = along[k](factors.along[k][i][s], factors.across[k][i][s]);
            });
          });
          return found;
        };
        const auto main = octets_of(main_);
        const auto correction = octets_of(correction_);
        const Cell<std::int64_t> lowest = first_point<8>(sums_.at(offsets_[s]));
        fetch_later_layer(lowest.ahead(2, Order));
        plasma::for_each_point<Order>(count, [&](int i, int j, int k) {
          plasma::current_at(
              i, j, k, [&](int axis, int n) { return main[axis][n]; },
              [&](int axis, int n) { return correction[axis][n]; })
              .add_to(plasma::at_point(lowest, 2 * i, j, k).values);
        });
      }
    });
  }

 private:
  /// A cubic shape's row takes two octets, each with two of its four points.
  static constexpr int octets = Order - 1;

  struct Factors {
    std::array<std::array<Octet<double>, chunk_size>, octets> x;
    std::array<PointLanes<Order>, 2> along;   // y and z, for the current that runs that way
    std::array<PointLanes<Order>, 2> across;  // and for the other two
  };

  const PlasmaPush<Order>* kernel_;
  Sums<8> sums_;
  Offsets offsets_;
  Factors main_;
  Factors correction_;
};

template <>
class Currents<1> {
 public:
  GODWIT_INLINE Currents(const PlasmaPush<1>& kernel, std::int64_t first)
      : sums_(kernel.depositor.field_for(first)) {}

  GODWIT_INLINE void take(int j, const Simd3& cell, const plasma::Segment<Simd>& segment) {
    offsets_.store(j, sums_.offset(cell));
    plasma::share_current(
        segment, [&](int d, int k, const SimdWhole& term) { edges_[d][k].store(j, term); });
  }

  GODWIT_INLINE void add(int segments) const {
    for (int s = 0; s < segments; ++s) {
      const Cell<std::int64_t> cell = sums_.at(offsets_[s]);
      for_each_axis([&](int d) {
        unroll<4>([&](int k) { plasma::on_edge(cell, d, k) += edges_[d][k][s]; });
      });
      fetch_later_layer(cell);
    }
  }

 private:
  Sums<3> sums_;
  Offsets offsets_;
  Vector3<std::array<Lanes<std::int64_t>, 4>> edges_;
};

}  // namespace godwit::cpu
