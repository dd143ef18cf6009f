#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "godwit/device/random.hpp"
#include "godwit/models/model.hpp"

namespace godwit {

struct Motion {
  Real3 position;
  Real3 velocity;
};

/// Where particles start, as a function of their id.
struct Placement {
  enum class Shape : std::uint8_t { uniform, box, gaussian };

  KOKKOS_FORCEINLINE_FUNCTION Real3 position(std::uint64_t id) const {
    const auto draw = shape == Shape::gaussian ? random.normal(id) : random.uniform(id);
    Real3 x{};
    for (int d = 0; d < 3; ++d) {
      x[d] = origin[d] + spread[d] * draw[d];
      folding[d].fold(x[d]);
    }
    return x;
  }

  Shape shape;
  Real3 origin;    // a box's lower corner, or a clump's centre
  Real3 spread;    // a box's sides, or a clump's standard deviations
  Domain folding;  // in which every wall reflects, to bring a clump's tails inside
  Random random;
};

/// The `particles` section: a count and a distribution, or a list. Ids count from 0.
class Source {
 public:
  explicit Source(const ModelInput& input);

  std::int64_t count() const { return count_; }
  double expected_in(const Box& block) const;
  /// The largest listed speed along each axis.
  Real3 listed_speeds() const;

  /// A particle's start, for kernels. One that is not listed gets `velocity(id, position)`.
  template <class Velocity>
  struct Start {
    KOKKOS_FORCEINLINE_FUNCTION Motion operator()(std::uint64_t id) const {
      if (!list.empty()) return list[id];
      const Real3 x = placement.position(id);
      return {x, velocity(id, x)};
    }

    std::span<const Motion> list;
    Placement placement;
    Velocity velocity;
  };

  /// The list, on the device. It must outlive a `Start` made from it.
  Buffer<Motion> upload() const { return {"listed particles", list_}; }

  template <class Velocity>
  Start<Velocity> start(const Buffer<Motion>& uploaded, const Velocity& velocity) const {
    return {uploaded.span(), placement_, velocity};
  }

 private:
  void read_list(const Section& particles);
  void read_distribution(const Section& particles);

  Domain domain_;
  Placement placement_;
  std::int64_t count_ = 0;
  std::vector<Motion> list_;
};

}  // namespace godwit
