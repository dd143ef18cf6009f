#include "godwit/models/plasma/figures.hpp"

#include <algorithm>

#include "godwit/models/plasma/planes.hpp"
#include "godwit/models/plasma/push.hpp"
#include "godwit/models/plasma/waves.hpp"

namespace godwit::plasma {
namespace {

/// Without a relative drift or unequal temperatures, no free energy feeds an instability, and
/// whatever grows is the grid's doing.
bool can_be_unstable(const Parameters& plasma) {
  const auto response = [](const Population& s) {
    return s.density * s.charge * s.charge / s.mass;
  };
  const auto main = std::ranges::max_element(plasma.species, {}, response);
  return std::ranges::any_of(plasma.species, [&](const Population& s) {
    return (s.drift != main->drift || std::ranges::min(s.thermal) < s.thermal_speed()) &&
           response(s) > 1e-7 * response(*main);  // not mere test particles
  });
}

void add_wave_figures(const Parameters& plasma, const History& history, Figures& found) {
  if (!history.reaches_step_zero()) return;
  std::vector<double> times = history.steps();
  for (double& time : times) time *= plasma.dt;
  std::array fields{history.signal(electric_signal), history.signal(magnetic_signal)};
  if (std::ranges::max(fields[1]) > std::ranges::max(fields[0])) std::swap(fields[0], fields[1]);
  for (const std::vector<double>& field : fields) {
    if (!can_be_unstable(plasma) || std::ranges::max(field) < std::ranges::max(fields[0]) / 100)
      break;
    if (const auto rate = growth_rate(times, field)) {
      found["growth_rate"] = *rate;
      return;
    }
  }
  if (const auto wave = oscillation(times, history.signal(wave_signal))) {
    found["frequency"] = wave->frequency;
    if (wave->damping_rate) found["damping_rate"] = *wave->damping_rate;
  }
}

/// Fits the width of the only profile of B, if that is a tanh along one axis, by least squares.
void add_sheet_width(const Parameters& plasma, const State& state, Figures& found) {
  if (plasma.magnetic_profiles.size() != 1) return;
  const Profiles& profiles = plasma.magnetic_profiles[0].profiles;
  const Real3 peak = plasma.magnetic_profiles[0].field;
  if (std::ranges::count_if(profiles, &Profile::varies) != 1 || peak == Real3{}) return;
  const auto d =
      static_cast<int>(std::ranges::find_if(profiles, &Profile::varies) - profiles.begin());
  Profile fit = profiles[d];
  if (fit.shape != Profile::Shape::tanh) return;

  const auto b = grid_of(state, magnetic_field);
  const Real3 uniform = plasma.magnetic_field;
  const std::vector<double> means = plane_means(
      state, d, KOKKOS_LAMBDA(const Int3& cell) {
        return dot(per_axis([&](int c) { return b[cell][c] - uniform[c]; }), peak) /
               dot(peak, peak);
      });
  const auto misfit = [&, &axis = plasma.domain[d]](double width) {
    fit.width = width;
    double sum = 0;
    for (int cell = 0; cell < axis.cells; ++cell) {
      const double miss = means[cell] - fit(axis.lower + (cell + 0.5) * axis.cell_size());
      sum += miss * miss;
    }
    return sum;
  };
  double least = fit.width / 16;
  double most = fit.width * 16;
  while (most - least > 1e-6 * most) {
    const double third = (most - least) / 3;
    if (misfit(least + third) < misfit(most - third)) {
      most -= third;
    } else {
      least += third;
    }
  }
  found["sheet_width"] = (least + most) / 2;
}

/// Fits a step, by least squares, to the density of a species that drifts into a wall along an
/// axis.
void add_shock(const Parameters& plasma, const State& state, std::size_t index, int d,
               Figures& found) {
  const Population& species = plasma.species[index];
  const Axis axis = plasma.domain[d];
  const bool at_upper = species.drift[d] > 0;
  Box by_wall = plasma.domain.box();
  by_wall.lower[d] = at_upper ? axis.cells - 1 : 0;
  by_wall.upper[d] = by_wall.lower[d] + 1;
  const double upstream = static_cast<double>(species.count) * species.layout.share_in(by_wall);
  if (upstream == 0 || species.from_file || species.layout.varies_along(d)) return;

  const Columns columns = state.species[index].columns();
  std::vector<std::int64_t> counts = plane_sums(
      state, d, state.species[index].size(), KOKKOS_LAMBDA(std::int64_t i) {
        return PlaneTerm{axis.cell(columns(position_column + d, i)), 1};
      });
  if (at_upper) std::ranges::reverse(counts);
  double excess = 0;
  double best = 0;
  double jump = 1;
  int front = 0;
  for (int cells = 1; cells <= axis.cells; ++cells) {
    excess += static_cast<double>(counts[cells - 1]) / upstream - 1;
    if (excess <= 0 || excess * excess / cells <= best) continue;
    best = excess * excess / cells;
    jump = 1 + excess / cells;
    front = cells;
  }
  if (front < 8 || jump < 1.2) return;  // It may be mere noise.
  found["density_jump"] = jump;
  found["shock_speed"] = front * axis.cell_size() / (static_cast<double>(state.step) * plasma.dt);
}

/// For the species, and the axis, with the most momentum towards a reflecting wall.
void add_shock(const Parameters& plasma, const State& state, Figures& found) {
  double most = 0;
  std::size_t index = 0;
  int axis = 0;
  for (std::size_t s = 0; s < plasma.species.size(); ++s) {
    const Population& species = plasma.species[s];
    for (int d = 0; d < 3; ++d) {
      const Axis& along = plasma.domain[d];
      const Boundary ahead = species.drift[d] > 0 ? along.upper_end() : along.lower_end();
      const double momentum = species.mass * species.density * std::fabs(species.drift[d]);
      if (ahead != Boundary::reflect || momentum <= most) continue;
      most = momentum;
      index = s;
      axis = d;
    }
  }
  if (most > 0 && state.step > 0) add_shock(plasma, state, index, axis, found);
}

}  // namespace

Figures find_figures(const Parameters& plasma, const State& state) {
  Figures found;
  add_wave_figures(plasma, state.history, found);
  add_sheet_width(plasma, state, found);
  add_shock(plasma, state, found);
  return found;
}

}  // namespace godwit::plasma
