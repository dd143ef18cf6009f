#include "godwit/models/flow/config.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "godwit/comm/errors.hpp"
#include "godwit/io/mesh_file.hpp"

namespace godwit::flow {
namespace {

/// Products of a few such numbers, and their sums over a run, stay far from overflow.
constexpr double largest_parameter = 1e30;

double bounded(const Section& flow, std::string_view key, double value) {
  if (std::fabs(value) > largest_parameter) {
    flow.refuse(key, fmt::format("must be at most {} in magnitude", largest_parameter));
  }
  return value;
}

double read(const Section& flow, std::string_view key, Sign sign, double fallback) {
  return bounded(flow, key, flow.real(key, sign, fallback));
}

Real3 read_vector(const Section& flow, std::string_view key, const Real3& fallback) {
  const Real3 vector = flow.reals(key, Sign::any, fallback);
  for (const double component : vector) bounded(flow, key, component);
  return vector;
}

using Kind = VelocityField::Kind;

Kind read_kind(const Section& flow) {
  const std::vector<Section::Variant> kinds{{"taylor-green", {}},
                                            {"abc", {}},
                                            {"rotation", {}},
                                            {"uniform", {"direction"}},
                                            {"file", {"file", "record", "iteration"}}};
  if (flow.has("file") && !flow.has("field")) flow.text("field", "file");  // as the default
  return static_cast<Kind>(flow.variant("field", kinds));
}

std::shared_ptr<const MeshFile> read_file(const Section& flow, const ModelInput& input) {
  MeshFileChoice choice{.path = flow.path("file"),
                        .iteration = {},
                        .mesh = {flow.text("record", "velocity"), 3},
                        .interpolate = true};
  if (flow.has("iteration")) {
    choice.iteration = flow.integer("iteration", {0, std::numeric_limits<std::int64_t>::max()});
  }
  try {
    auto file = input.open_mesh(choice, input.domain);
    flow.respell("file", choice.path);
    return file;
  } catch (const InputError& error) {
    flow.refuse("file", error.what());
  }
}

VelocityField read_formula(const Section& flow, Kind kind, double speed, const Domain& domain) {
  VelocityField field{kind, {}, domain};
  const Int3 cells = domain.box().upper;
  const auto flat_axes = std::ranges::count(cells, 1);
  if (flat_axes == 1 && cells[2] > 1) field.plane = {cells[0] > 1 ? 0 : 1, 2};
  if (flat_axes == 2)
    field.line = static_cast<int>(std::ranges::max_element(cells) - cells.begin());
  if (kind == Kind::taylor_green || kind == Kind::rotation) {
    // The ratio of the sides keeps the vortices free of divergence, and the rotation solid.
    const auto [p, q] = field.plane;
    const double aspect = domain[q].length / domain[p].length;
    field.peak[p] = kind == Kind::rotation ? speed * aspect : speed;
    field.peak[q] = kind == Kind::rotation ? speed : speed * aspect;
    return field;
  }
  if (kind == Kind::abc) return {kind, {2 * speed, 2 * speed, 2 * speed}, domain};
  const auto [x, y, z] = read_vector(flow, "direction", {1, 0, 0});
  const double length = std::sqrt(x * x + y * y + z * z);
  if (length == 0) flow.refuse("direction", "must not be zero");
  return {kind, {x / length * speed, y / length * speed, z / length * speed}, domain};
}

}  // namespace

Config::Config(const ModelInput& input) : source(input) {
  count = source.count();
  const Section flow = input.config.section(
      "flow",
      {"field", "speed", "direction", "file", "record", "iteration", "response_time", "gravity",
       "diffusivity", "thermal_time", "heat_capacity_ratio", "particle_temperature",
       "fluid_temperature", "wave_amplitude", "wave_mode", "ghost_width"});
  read_field(flow, input);
  read_motion(flow);
  read_heat(flow, input.domain);
  read_dt(input.time, input.domain);
}

void Config::read_field(const Section& flow, const ModelInput& input) {
  const Kind kind = read_kind(flow);
  speed = read(flow, "speed", Sign::not_negative, 1);
  if (kind != Kind::file) {
    velocity = read_formula(flow, kind, speed, input.domain);
    return;
  }
  file = read_file(flow, input);
  velocity = {kind, per_axis([&](int d) { return speed * file->largest(d); }), input.domain};
  if (const double peak = std::ranges::max(velocity.peak); peak > largest_parameter) {
    flow.refuse("file", fmt::format("gives a speed of {:.3g}, but the limit is {}", peak,
                                    largest_parameter));
  }
}

void Config::read_motion(const Section& flow) {
  response_time = read(flow, "response_time", Sign::not_negative, 0);
  gravity = read_vector(flow, "gravity", {});
  ghost_width = static_cast<int>(flow.integer("ghost_width", {1, 64}, 2));
  top_speed = speeds_until(std::numeric_limits<double>::infinity());
}

// Drag pulls a velocity towards the fluid's plus the terminal velocity, and never past them.
Real3 Config::speeds_until(double time) const {
  const double falling =
      response_time > 0 ? response_time * exact::relaxed(time / response_time) : 0;
  const Real3 given = source.given_speeds();
  return per_axis([&](int d) {
    const double fluid = std::fabs(velocity.peak[d]);
    const double terminal = fluid + response_time * std::fabs(gravity[d]);
    return std::max(
        given[d], std::min(terminal, std::max(fluid, given[d]) + falling * std::fabs(gravity[d])));
  });
}

double Config::cells_per_time(const Domain& domain, double until) const {
  const Real3 speeds = speeds_until(until);
  return std::ranges::max(per_axis([&](int d) { return speeds[d] / domain[d].cell_size(); }));
}

void Config::read_heat(const Section& flow, const Domain& domain) {
  diffusivity = read(flow, "diffusivity", Sign::not_negative, 0);
  thermal_time = read(flow, "thermal_time", Sign::positive, 1);
  const double capacity_ratio = read(flow, "heat_capacity_ratio", Sign::not_negative, 1);
  // The fluid's heat and the particles' are summed on one scale, and must both show on it.
  if (capacity_ratio > 1e6) flow.refuse("heat_capacity_ratio", "must be at most 1e6");
  particle_temperature = read(flow, "particle_temperature", Sign::any, 1);
  mean_temperature = read(flow, "fluid_temperature", Sign::any, 0);
  wave_amplitude = read(flow, "wave_amplitude", Sign::any, 0);
  wave_mode = flow.integers("wave_mode", {-1'000'000, 1'000'000}, Int3{1, 0, 0});

  cell_capacity = domain.cell_volume();
  particle_capacity = capacity_ratio * cell_capacity * static_cast<double>(domain.box().volume()) /
                      static_cast<double>(std::max<std::int64_t>(source.count(), 1));
  // Every new temperature is a weighted mean of old ones.
  top_temperature = std::max(std::fabs(particle_temperature),
                             std::fabs(mean_temperature) + std::fabs(wave_amplitude));
}

void Config::read_dt(const Section& time, const Domain& domain) {
  double decay_rate = 0;  // of one hot cell
  for (const Axis& axis : domain.axes) {
    if (axis.cells > 1) decay_rate += 2 * diffusivity / (axis.cell_size() * axis.cell_size());
  }
  // Left out, it is half a cell a step at the terminal velocity, or half of the limit of diffusion.
  const double fastest = cells_per_time(domain, std::numeric_limits<double>::infinity());
  const double chosen = 0.5 / std::max(fastest, decay_rate);
  if (!(chosen > 0)) time.refuse("dt", "none is small enough for speeds so high");
  dt = time.real("dt", Sign::positive, std::isfinite(chosen) ? chosen : 1);

  // The grid is read half a step ahead, up to half a cell short of the ghosts' outer face.
  constexpr double rounding_margin = 0.999;
  const double most_cells = 2 * (ghost_width - 0.5) * rounding_margin;
  const auto steps = static_cast<double>(time.integer("steps", {0, max_steps}));
  const auto outruns = [&](double step) {
    const Real3 speeds = speeds_until(steps * step);
    return std::ranges::max(per_axis([&](int d) {
      // With a mirror, a particle gains no more than in one fall through the domain and a step.
      const double start = std::max(std::fabs(velocity.peak[d]), source.given_speeds()[d]);
      const double g = std::fabs(gravity[d]);
      const double fallen = std::sqrt(start * start + 2 * g * domain[d].length) + g * step;
      const bool mirrors = domain[d].has(Boundary::reflect);
      return step > most_cells / ((mirrors ? std::min(speeds[d], fallen) : speeds[d]) /
                                  domain[d].cell_size());
    }));
  };
  if (outruns(dt) || dt > 1 / decay_rate) {
    double limit = std::min(dt, 1 / decay_rate);
    const bool too_fast = outruns(limit);
    for (double allowed = 0, refused = limit;
         too_fast && std::nextafter(allowed, refused) < refused;) {
      const double middle = std::midpoint(allowed, refused);
      (outruns(middle) ? refused : allowed) = middle;
      limit = allowed;
    }
    time.refuse("dt",
                fmt::format("{} {}; the largest allowed is {}", dt,
                            too_fast ? "lets particles outrun the ghost layer "
                                       "(flow.ghost_width), at the fluid's top speed plus "
                                       "what gravity adds in this run"
                                     : "makes the diffusion of heat unstable (flow.diffusivity)",
                            limit));
  }
  // A step finds a velocity as the terminal velocity plus the slip, and those nearly cancel.
  if (dt > most_cells / fastest && response_time > 1e10 * dt) {
    time.refuse("dt",
                "is under 1e-10 of flow.response_time, which double precision cannot "
                "resolve with this gravity; shorten the response time");
  }

  // Particles that start together stay within a few planes of cells, and so in cache, this long.
  constexpr double cells_between_sorts = 12;
  sort_every = static_cast<std::int64_t>(
      std::clamp(cells_between_sorts / (cells_per_time(domain, steps * dt) * dt), 10.0, 1000.0));
}

}  // namespace godwit::flow
