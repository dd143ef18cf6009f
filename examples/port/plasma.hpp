// The plasma's step. Every formula is from the model's physics header; only the loops are new.
#pragma once

#include <deque>
#include <godwit/models/plasma/physics.hpp>

#include "halo.hpp"
#include "particles.hpp"

namespace port {

using namespace godwit::plasma;

/// A species' parameters, as the config names them.
struct Population {
  double particle_charge() const { return charge * (density / per_cell); }

  double charge;
  double mass;
  double density;
  double per_cell;
};

/// One particle feels the fields, moves, and adds its current to the sums.
struct PushAndDeposit {
  void operator()(Real3& x, Real3& u, double* electric, double* magnetic,
                  std::int64_t* currents) const {
    const GridView<double, 3> e(electric, stored);
    const GridView<double, 3> b(magnetic, stored);
    const GridView<std::int64_t, 3> j(currents, stored);
    const Real3 cell = geometry.cell(x);
    const Real3 from = geometry.within(cell, x);
    const std::int64_t at = e.offset(cell);
    u = boris(u, gather_electric(from, [&](int d, int k) { return on_edge(e.at(at), d, k); }),
              gather_magnetic(from, [&](int d, int k) { return on_face(b.at(at), d, k); }),
              half_kick);
    const Real3 v = velocity(u);
    x = plus(x, dt, v);

    const Zigzag<double> path(from, geometry.within(cell, x), v, units);
    const auto deposit = [&](const Real3& in_cell, const Segment<double>& segment) {
      share_current(segment, [&](int d, int k, std::int64_t quanta) {
        std::int64_t& sum = on_edge(j.at(j.offset(in_cell)), d, k);
#pragma omp atomic update
        sum += quanta;
      });
    };
    deposit(cell, path.first);
    if (path.bends) deposit(plus(cell, 1, path.hop), path.second);
  }

  Geometry geometry;
  Box stored;
  CurrentUnits units;
  double half_kick;
  double dt;
};

class Plasma {
 public:
  /// Collective. The fields are 0 until the caller sets the block's cells and calls `start`.
  Plasma(const Slabs& slabs, const Communicator& comm, std::vector<Population> species, double dt)
      : stored(
            slabs.block.grown(per_axis([&](int d) { return slabs.domain[d].cells > 1 ? 2 : 0; }))),
        slabs_(slabs),
        species_(std::move(species)),
        dt_(dt),
        scale_(current_scale()),
        fill_(slabs, comm, stored),
        sum_(slabs, comm, stored) {}

  void start() {
    for (DeviceArray<double>* field : {&electric, &magnetic}) {
      field->to_device(3 * stored.volume());
      fill_.exchange(field->data());
    }
  }

  /// Collective. Takes x, E and B from t to t + dt, and u from t - dt / 2 to t + dt / 2.
  void step(std::deque<Particles>& particles) {
    std::int64_t* sums = currents_.data();
    const std::int64_t count = 3 * stored.volume();
#pragma omp target teams distribute parallel for
    for (std::int64_t k = 0; k < count; ++k) sums[k] = 0;

    for (std::size_t s = 0; s < species_.size(); ++s) {
      particles[s].push(mover(species_[s]), electric.data(), magnetic.data(), sums);
    }
    sum_.exchange(sums);
    advance_b(dt_ / 2);
    advance_e(dt_);
    advance_b(dt_ / 2);
  }

  Box stored;  // the block and its ghosts; a particle deposits up to two cells past the block
  DeviceArray<double> electric{3 * stored.volume()};
  DeviceArray<double> magnetic{3 * stored.volume()};

 private:
  FixedPoint current_scale() const {
    double bound = 0;
    std::int64_t per_cell = 0;
    for (const Population& each : species_) {
      bound = std::max(bound, std::fabs(each.particle_charge()));
      per_cell += static_cast<std::int64_t>(each.per_cell);
    }
    return FixedPoint(bound, per_cell * std::min<std::int64_t>(slabs_.domain.box().volume(), 4096));
  }

  PushAndDeposit mover(const Population& species) const {
    const Geometry geometry(slabs_.domain);
    const CurrentUnits units(geometry, species.particle_charge(), dt_, scale_);
    return {geometry, stored, units, species.charge / species.mass * dt_ / 2, dt_};
  }

  void advance_b(double time) {
    double* e = electric.data();
    double* b = magnetic.data();
    const Slabs slabs = slabs_;
    const Box all = stored;
    const std::int64_t cells = slabs.block.volume();
#pragma omp target teams distribute parallel for firstprivate(slabs, all)
    for (std::int64_t i = 0; i < cells; ++i) {
      const Int3 cell = slabs.block.cell(i);
      faraday(slabs.domain, GridView<double, 3>(b, all)[cell], GridView<double, 3>(e, all)[cell],
              time);
    }
    fill_.exchange(b);
  }

  void advance_e(double time) {
    double* e = electric.data();
    double* b = magnetic.data();
    const std::int64_t* sums = currents_.data();
    const Slabs slabs = slabs_;
    const Box all = stored;
    const FixedPoint scale = scale_;
    const std::int64_t cells = slabs.block.volume();
#pragma omp target teams distribute parallel for firstprivate(slabs, all, scale)
    for (std::int64_t i = 0; i < cells; ++i) {
      const Int3 cell = slabs.block.cell(i);
      const std::int64_t* sum = sums + 3 * all.index(cell);
      ampere(slabs.domain, GridView<double, 3>(e, all)[cell], GridView<double, 3>(b, all)[cell],
             per_axis([&](int d) { return scale.decode_or_nan(sum[d]); }), time);
    }
    fill_.exchange(e);
  }

  Slabs slabs_;
  std::vector<Population> species_;
  double dt_;
  FixedPoint scale_;
  DeviceArray<std::int64_t> currents_{3 * stored.volume()};
  Halo<double, false> fill_;
  Halo<std::int64_t, true> sum_;
};

}  // namespace port
