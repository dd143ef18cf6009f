// The linear shape's gather and deposit for a chunk of particles, on a `CrowdedGrid`.
#pragma once

#include "godwit/models/cpu/crowded_grid.hpp"
#include "godwit/models/cpu/plasma_shapes.hpp"

namespace godwit::cpu {

struct CrowdedPush : plasma::PushAndDeposit<1> {
  GridView<double, CrowdedGrid::field_words> fields;
  Depositor<CrowdedGrid::sum_words> sums;
};

class CrowdedFields {
 public:
  /// The places are those in E, which has the same cells with three words in each.
  GODWIT_INLINE CrowdedFields(const CrowdedPush& kernel, const Places<1>& places)
      : fields_(kernel.fields.values), places_(&places) {}

  GODWIT_INLINE std::array<Simd3, 2> load(int j) const {
    std::array<std::array<Simd, 8>, 3> values;
    unroll<3>([&](int line) {
      std::array<Octet<double>, width> octets;
      unroll<width>([&](int lane) {
        const double* const cell =
            fields_ + places_->offsets[j + lane] * (CrowdedGrid::field_words / 3);
        octets[lane] = Octet<double>::load(cell + std::ptrdiff_t{8} * line);
      });
      values[line] = from_octets(octets.data());
    });
    const auto word = [&](int n) GODWIT_INLINE_LAMBDA { return values[n / 8][n % 8]; };
    const Simd3 within = places_->within.load(j);
    return {plasma::gather_electric(
                within,
                [&](int d, int k) GODWIT_INLINE_LAMBDA { return word(CrowdedGrid::edge(d, k)); }),
            plasma::gather_magnetic(within, [&](int d, int k) GODWIT_INLINE_LAMBDA {
              return word(CrowdedGrid::face(d, k));
            })};
  }

 private:
  const double* fields_;
  const Places<1>* places_;
};

class CrowdedCurrents {
 public:
  GODWIT_INLINE CrowdedCurrents(const CrowdedPush& kernel, std::int64_t first)
      : sums_(kernel.sums.field_for(first)) {}

  GODWIT_INLINE void take(int j, const Simd3& cell, const plasma::Segment<Simd>& segment) {
    offsets_.store(j, sums_.offset(cell));
    plasma::share_current(segment, [&](int d, int k, const SimdWhole& term) {
      edges_[CrowdedGrid::edge(d, k)].store(j, term);
    });
  }

  GODWIT_INLINE void add(int segments) const {
    const auto add_vector = [&](int j) GODWIT_INLINE_LAMBDA {
      std::array<std::array<Octet<std::int64_t>, 2>, width> terms;
      unroll<2>([&](int line) {
        to_octets(
            [&](int n) { return 8 * line + n < 12 ? edges_[8 * line + n].load(j) : SimdWhole(0); },
            [&](int lane, const Octet<std::int64_t>& octet) { terms[lane][line] = octet; });
      });
      unroll<width>([&](int lane) {
        if (j + lane >= segments) return;
        std::int64_t* const cell = sums_.at(offsets_[j + lane]).values;
        terms[lane][0].add_to(cell);
        terms[lane][1].add_to(cell + 8);
      });
    };
    for_each_vector(add_vector, segments);
  }

 private:
  Sums<CrowdedGrid::sum_words> sums_;
  Offsets offsets_;
  std::array<Lanes<std::int64_t>, 12> edges_;
};

}  // namespace godwit::cpu
