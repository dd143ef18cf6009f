#include "godwit/models/flow/step.hpp"

#include "godwit/models/drivers.hpp"
#include "godwit/models/flow/kernels.hpp"

#ifndef GODWIT_GPU_SHAPES
#include "godwit/models/cpu/flow.hpp"
#endif

namespace godwit::flow {
namespace {

void deposit_heat(const Parameters& flow, const State& state, const Deposits& deposits) {
  const Particles& particles = state.species[0];
  deposits.clear();
  driver::for_each_particle("flow: deposit heat", particles,
                            DepositHeat{state.domain, deposits.depositor<2>(particles.size()),
                                        flow.deposit_scale(), 1 / flow.temperature_unit()});
  deposits.finish();
}

void diffuse_heat(const Parameters& flow, const State& state, const Field<double>& result) {
  const Real3 rate = per_axis([&](int d) {
    const double size = state.domain[d].cell_size();
    return state.domain[d].cells > 1 ? flow.diffusivity * flow.dt / (size * size) : 0;
  });
  const auto temperature = state.fields[temperature_field].view().grid<1>();
  const auto diffused = result.view().grid<1>();
  for_each_cell(
      "flow: diffuse heat", state.block,
      KOKKOS_LAMBDA(const Int3& cell) { diffused[cell][0] = diffuse(temperature[cell], rate); });
}

void exchange_heat(const Parameters& flow, double alpha, const State& state,
                   const Field<double>& before, const Deposits& deposits) {
  const auto temperature = state.fields[temperature_field].view().grid<1>();
  const auto diffused = before.view().grid<1>();
  const auto sums = deposits.sums().grid<2>();
  const FixedPoint scale = flow.deposit_scale();
  const double unit = flow.temperature_unit();
  const double coupling = alpha * flow.particle_capacity / flow.cell_capacity;
  for_each_cell(
      "flow: warm the fluid", state.block, KOKKOS_LAMBDA(const Int3& cell) {
        temperature[cell][0] = warm_fluid(diffused[cell][0], scale.decode(sums[cell][0]),
                                          scale.decode(sums[cell][1]) * unit, coupling);
      });
}

/// Copies a field, with its ghosts, into the four components of `fluid` from `first` on.
void interleave(const Field<double>& field, const Field<double>& fluid, int first) {
  const auto from = field.view().values;
  const auto to = fluid.view().values;
  const int components = field.view().components;
  for (int c = 0; c < components; ++c) {
    for_each_independent(
        "flow: interleave u and T", std::ssize(to) / 4,
        KOKKOS_LAMBDA(std::int64_t at) { to[4 * at + first + c] = from[components * at + c]; });
  }
}

}  // namespace

void Step::operator()() {
  const Exec exec;
  State& state = *state_;
  Phases& phase = state.phases;

  // The fluid's temperature goes from t to t + dt, by diffusion and then by the particles' heat.
  phase("deposit", [&] { deposit_heat(flow_, state, deposits_); });
  phase("ghost sum", [&] { deposit_halo_.start_sum(exec); });
  phase("advance T", [&] { diffuse_heat(flow_, state, diffused_); });
  phase("ghost sum", [&] { deposit_halo_.finish_sum(exec); });
  phase("advance T", [&] { exchange_heat(flow_, alpha_, state, diffused_, deposits_); });
  phase("ghost fill", [&] { temperature_halo_.start_fill(exec); });
  phase("sort", [&] {
    if (state.step % flow_.sort_every == 0) sorter_.sort(state.species);
  });
  phase("ghost fill", [&] { temperature_halo_.finish_fill(exec); });
  phase("advance T", [&] { interleave(state.fields[temperature_field], fluid_, 3); });

  // The particles go from t to t + dt, and take their heat from the new temperature.
  const auto drag = [&](double time) { return Drag(flow_.response_time, flow_.gravity, time); };
  state.push_and_send(state.species[0], Advect{state.domain, fluid_.view().grid<4>(),
                                               drag(flow_.dt / 2), drag(flow_.dt), alpha_});
  state.finish_migration();
}

Step::Step(const Parameters& flow, State& state)
    : flow_(flow),
      state_(&state),
      alpha_(exact::relaxed(flow.dt / flow.thermal_time)),
      deposits_("deposits", state.domain, state.block, on_every_axis(flow.ghost_width), 2,
                state.tiled_deposits),
      diffused_("diffused temperature", state.block, on_every_axis(flow.ghost_width), 1),
      fluid_("fluid", state.block, on_every_axis(flow.ghost_width), 4),
      deposit_halo_(state.make_halo(deposits_.sums())),
      temperature_halo_(state.make_halo(state.fields[temperature_field].view())),
      sorter_(state.domain, state.block) {
  state.sum_over_absorbed(absorbed_heat_total, Heat{flow.heat_scale(), flow.particle_capacity});
  state.fill_ghosts();
  interleave(state.fields[velocity_field], fluid_, 0);
}

}  // namespace godwit::flow
