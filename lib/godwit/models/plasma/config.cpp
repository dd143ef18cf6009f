#include "godwit/models/plasma/config.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "godwit/math/exact_math.hpp"

namespace godwit::plasma {
namespace {

/// Products of a few such numbers stay far from overflow.
constexpr double largest_parameter = 1e20;

Real3 read_field(const Section& plasma, std::string_view key) {
  const Real3 field = plasma.reals(key, Sign::any, Real3{});
  if (std::sqrt(dot(field, field)) > largest_parameter) plasma.refuse(key, "must be at most 1e20");
  return field;
}

Population read_population(const std::string& name, const Section& section) {
  Population species{};
  species.name = name;
  species.charge = read_parameter(section, "charge", Sign::any, -1);
  species.mass = read_parameter(section, "mass", Sign::positive, 1);
  species.density = read_parameter(section, "density", Sign::positive, 1);
  const Real3 temperature = section.real_per_axis("temperature", Sign::not_negative, 0);
  if (std::ranges::max(temperature) > largest_parameter) {
    section.refuse("temperature", "must be at most 1e20");
  }
  species.thermal = per_axis([&](int d) { return std::sqrt(temperature[d] / species.mass); });
  const Real3 v = section.reals("drift", Sign::any, Real3{});
  if (dot(v, v) >= 1) {
    section.refuse("drift", fmt::format("its speed, {}, must be below that of light, which is 1",
                                        std::sqrt(dot(v, v))));
  }
  species.drift = per_axis([&](int d) { return v[d] / std::sqrt(1 - dot(v, v)); });
  species.perturbation = section.real("perturbation", Sign::any, 0);
  if (std::fabs(species.perturbation) > 0.9) {
    section.refuse("perturbation", "is a part of the density, and must be from -0.9 to 0.9");
  }
  species.per_cell = static_cast<int>(section.integer("per_cell", {1, 10'000'000}, 8));
  species.quiet = section.flag("quiet", false);
  return species;
}

Layout read_layout(const Section& section, const Domain& domain, int per_cell) {
  if (!section.has("region") && !section.has("profile")) return {domain, per_cell};
  Real3 lower = per_axis([&](int d) { return domain[d].lower; });
  Real3 upper = per_axis([&](int d) { return domain[d].upper; });
  if (section.has("region")) {
    const Section region = section.section("region", {"lower", "upper"});
    lower = region.reals("lower", Sign::any, lower);
    upper = region.reals("upper", Sign::any, upper);
  }
  const Profiles profiles = read_profiles(section, domain, /*of_density=*/true);
  try {
    return {domain, per_cell, lower, upper, profiles};
  } catch (const std::invalid_argument& error) {
    section.refuse("", error.what());
  }
}

}  // namespace

std::vector<Mesh> field_meshes() {
  return {{"E", 3, dimension::electric_field, {{0.5, 0, 0}, {0, 0.5, 0}, {0, 0, 0.5}}},
          {"B", 3, dimension::magnetic_field, {{0, 0.5, 0.5}, {0.5, 0, 0.5}, {0.5, 0.5, 0}}}};
}

double read_parameter(const Section& section, std::string_view key, Sign sign, double fallback) {
  const double value = section.real(key, sign, fallback);
  if (std::fabs(value) > largest_parameter || (sign == Sign::positive && value < 1e-20)) {
    section.refuse(key, "must be from 1e-20 to 1e20 in magnitude");
  }
  return value;
}

Config::Config(const ModelInput& input) {
  domain = input.domain;
  seed = input.seed;
  const Section plasma =
      input.config.section("plasma", {"species", "mode", "electric_field", "magnetic_field",
                                      "magnetic_profiles", "wave_field", "background", "shape",
                                      "file", "iteration", "file_fields", "file_density"});
  shape = static_cast<int>(plasma.integer("shape", {1, 3}, 1));
  if (plasma.has("file")) file.emplace(input, plasma);
  read_species(input, plasma);
  read_walls(plasma, input.domain_section);
  read_fields(plasma);
  read_magnetic_profiles(plasma);
  if (file) {
    plasma.respell("file", file->path());
    uniform = false;
    uneven_e = file->strongest_e();
    uneven_b =
        std::max(uneven_b, file->strongest_b() - std::sqrt(dot(magnetic_field, magnetic_field)));
  }
  read_dt(input.time);
}

void Config::read_species(const ModelInput& input, const Section& plasma) {
  if (!plasma.has("species")) {
    plasma.refuse("species", "is required, as in {electrons: {temperature: 0.01}}; {} is a vacuum");
  }
  const std::int64_t cells = domain.box().volume();
  for (const auto& [name, section] :
       plasma.named("species",
                    {"charge", "mass", "density", "drift", "temperature", "per_cell",
                     "perturbation", "quiet", "region", "profile", "from_file", "file_species"})) {
    if (name == "meshes") {
      section.refuse("", "is what snapshots call the fields; choose another name");
    }
    Population& s = species.emplace_back(file && section.flag("from_file", true)
                                             ? file->read_species(input, name, section)
                                             : read_population(name, section));
    if (!s.from_file) {
      if (s.per_cell > (max_particles - count) / cells) {
        section.refuse("per_cell", "makes more than 1e15 particles");
      }
      s.layout = read_layout(section, domain, s.per_cell);
      s.count = s.layout.count();
    }
    s.first_id = count;
    count += s.count;
    uniform = uniform && s.layout.even();
  }
  std::optional<std::int64_t> next = file ? file->first_free_id(*this) : std::nullopt;
  for (Population& s : species) {
    if (!next || s.from_file) continue;
    s.first_id = *next;
    *next += s.count;
  }
}

void Config::read_walls(const Section& plasma, const Section& domain_section) {
  bool walled = false;
  for (int d = 0; d < 3; ++d) {
    if (domain[d].boundary == Boundary::periodic) continue;
    walled = true;
    uniform = false;
    if (domain[d].cells == 1) {
      domain_section.refuse(
          "boundary", fmt::format("a plasma cannot vary along {}, which has one cell; make that "
                                  "axis periodic, as in [reflect, periodic, periodic]",
                                  "xyz"[d]));
    }
    if (domain[d].cells < ghost_width()[d]) {
      domain_section.refuse("cells", fmt::format("must be {} or more between walls, for shape {}",
                                                 ghost_width()[d], shape));
    }
  }
  background = -mean_charge();
  if (!plasma.has("background")) return;
  if (!walled) {
    plasma.refuse("background",
                  "needs walls: no field satisfies Gauss's law in a periodic domain that is not "
                  "neutral, so there the background always cancels the species' charge");
  }
  background = read_parameter(plasma, "background", Sign::any, 0);
}

void Config::read_magnetic_profiles(const Section& plasma) {
  if (!plasma.has("magnetic_profiles")) return;
  for (const auto& [name, section] : plasma.named("magnetic_profiles", {"field", "profile"})) {
    for (const char* key : {"field", "profile"}) {
      if (!section.has(key)) section.refuse(key, "is required, but missing");
    }
    const Real3 field = read_field(section, "field");
    const Profiles profiles = read_profiles(section, domain, /*of_density=*/false);
    for (int d = 0; d < 3; ++d) {
      if (field[d] == 0 || !profiles[d].varies()) continue;
      section.refuse("field", fmt::format("must be 0 along {}, where its profile varies, or B "
                                          "would have a divergence",
                                          "xyz"[d]));
    }
    magnetic_profiles.push_back({field, profiles});
    uneven_b += std::sqrt(dot(field, field));
    uniform = false;
  }
}

void Config::read_fields(const Section& plasma) {
  const bool sets_e = !file || !file->has_fields();
  if (sets_e) electric_field = read_field(plasma, "electric_field");
  magnetic_field = read_field(plasma, "magnetic_field");
  if (sets_e) wave_field = read_field(plasma, "wave_field");
  mode = plasma.integers("mode", {-1'000'000, 1'000'000}, Int3{1, 0, 0});
  if (!perturbed()) return;
  if (mode == Int3{}) plasma.refuse("mode", "must not be zero");
  Real3 k{};  // the wave vector, as the grid's differences see it
  for (int d = 0; d < 3; ++d) {
    if (mode[d] != 0 && 2 * std::abs(mode[d]) >= domain[d].cells) {
      plasma.refuse("mode", fmt::format("{} periods along {} need more than its {} cell(s)",
                                        std::abs(mode[d]), "xyz"[d], domain[d].cells));
    }
    k[d] = exact::sin_turns(0.5 * mode[d] / domain[d].cells) / domain[d].cell_size();
  }
  const double along = dot(wave_field, k) / dot(k, k);
  const Real3 across = per_axis([&](int d) { return wave_field[d] - along * k[d]; });
  if (dot(across, across) < dot(wave_field, wave_field) / 2) {
    plasma.refuse("wave_field", "must point across the wave vector (plasma.mode), not along it");
  }
  wave_field = across;
}

void Config::read_dt(const Section& time) {
  double light = 0;  // 1 / dt^2 at the Courant limit
  for (const Axis& axis : domain.axes) {
    if (axis.cells == 1) continue;
    light += axis.cells_per_length * axis.cells_per_length;
    smallest_cell = std::min(smallest_cell, axis.cell_size());
  }
  plasma_frequency =
      std::sqrt(sum([](const Population& s) { return s.density * s.charge * s.charge / s.mass; }));
  highest_frequency = plasma_frequency;
  double speed = 0;
  for (const Population& s : species) {
    const double field = std::sqrt(dot(magnetic_field, magnetic_field)) + uneven_b;
    highest_frequency = std::max(highest_frequency, std::fabs(s.charge) / s.mass * field);
    speed =
        std::max(speed, std::min(1.0, s.thermal_speed() + std::sqrt(dot(s.drift, s.drift)) / 4));
  }
  const double chosen = std::min(0.95 / std::sqrt(light), 0.2 / highest_frequency);
  dt = time.real("dt", Sign::positive, std::isfinite(chosen) ? chosen : 1);
  // The shortest light wave, which the plasma makes faster still, must take two steps or more.
  const double limit = std::min(1 / std::sqrt(light + plasma_frequency * plasma_frequency / 4),
                                largest_parameter * largest_parameter);
  if (dt > limit) {
    time.refuse("dt", fmt::format("{} is past the Courant limit for these cells and this plasma "
                                  "frequency, and so unstable; the largest allowed is {}",
                                  dt, limit));
  }
  for (int d = 0; d < 3; ++d) {
    if (dt < Axis::max_lengths_away / 2 * domain[d].length) continue;
    time.refuse(
        "dt", fmt::format("in {}, light crosses the domain too often along {}; make it thicker", dt,
                          "xyz"[d]));
  }
  // Particles that start together stay within a few planes of cells, and so in cache, this long.
  constexpr double cells_between_sorts = 1.1;
  sort_every = static_cast<std::int64_t>(
      std::clamp(cells_between_sorts * smallest_cell / (speed * dt), 10.0, 1000.0));
}

}  // namespace godwit::plasma
