#include "godwit/models/plasma/start_file.hpp"

#include <fmt/format.h>

#include <limits>

#include "godwit/comm/errors.hpp"
#include "godwit/io/mesh_file.hpp"
#include "godwit/models/plasma/config.hpp"
#include "godwit/models/plasma/push.hpp"

namespace godwit::plasma {
namespace {

double magnetic_unit(const FileUnits& units) {
  return units.mass * units.speed / (units.charge * units.length);
}

double strongest_in(const MeshFile& mesh) {
  const Real3 largest = per_axis([&](int d) { return mesh.largest(d); });
  return std::sqrt(dot(largest, largest));
}

void store_particles(std::span<const InitialParticle> batch, const Columns& columns,
                     std::int64_t first) {
  const Buffer<InitialParticle> buffer("particles of a file", batch);
  const auto given = buffer.span();
  for_each(
      "plasma: store a file's particles", std::ssize(batch), KOKKOS_LAMBDA(std::int64_t k) {
        columns.set_id(first + k, given[k].id);
        columns.set_vector(position_column, first + k, given[k].motion.position);
        columns.set_vector(u_column, first + k, given[k].motion.velocity);
      });
  fence();
}

/// A key whose default is the file's value, which it must agree with.
double read_agreeing(const Section& section, std::string_view key, Sign sign,
                     std::optional<double> in_file, double fallback) {
  const double magnitude = std::fabs(in_file.value_or(1));
  if (magnitude > 1e20 || (sign == Sign::positive && in_file.value_or(1) < 1e-20)) {
    section.refuse(key, fmt::format("is {:.3g} in plasma.file, but must be from 1e-20 to 1e20; for "
                                    "a file in SI units, give plasma.file_density",
                                    *in_file));
  }
  const double value = read_parameter(section, key, sign, in_file.value_or(fallback));
  if (in_file && std::fabs(value - *in_file) > 1e-6 * magnitude) {
    section.refuse(
        key, fmt::format("is {}, but plasma.file makes it {:.7g}; leave it out", value, *in_file));
  }
  return value;
}

}  // namespace

StartFile::StartFile(const ModelInput& input, const Section& plasma)
    : key_(plasma.locate("file")), choice_{plasma.path("file"), {}, {}} {
  if (plasma.has("iteration")) {
    choice_.iteration = plasma.integer("iteration", {0, std::numeric_limits<std::int64_t>::max()});
  }
  if (plasma.has("file_density")) {
    const double density = plasma.real("file_density", Sign::positive);
    if (density < 1e-10 || density > 1e50) {
      plasma.refuse("file_density", "is in 1 / m^3, and must be from 1e-10 to 1e50");
    }
    units_ = FileUnits::si(density);
  }
  const int use = plasma.choice("file_fields", {"read", "correct", "ignore"}, 0);
  keeps_e_ = use == 0;
  if (use == 2) return;
  const std::vector<Mesh> meshes = field_meshes();
  try {
    MeshFileChoice e{choice_.path, choice_.iteration, meshes[electric_field]};
    MeshFileChoice b{choice_.path, choice_.iteration, meshes[magnetic_field]};
    e_ = input.open_mesh(e, units_.of(input.domain));
    b_ = input.open_mesh(b, units_.of(input.domain));
    choice_.path = e.path;
  } catch (const InputError& error) {
    plasma.refuse("file", fmt::format("{}. To take only particles from a file, set "
                                      "plasma.file_fields to ignore",
                                      error.what()));
  }
  if (std::max(strongest_e(), strongest_b()) > 1e20)
    plasma.refuse("file", "has a field above 1e20");
}

double StartFile::strongest_e() const {
  return e_ ? strongest_in(*e_) / (magnetic_unit(units_) * units_.speed) : 0;
}

double StartFile::strongest_b() const { return b_ ? strongest_in(*b_) / magnetic_unit(units_) : 0; }

Population StartFile::read_species(const ModelInput& input, const std::string& name,
                                   const Section& section) {
  choice_.species = section.text("file_species", name);
  naming<InputError>(key_, [&] { species_.try_emplace(name, input, choice_, units_); });
  const SpeciesFile& file = species(name);

  // For the load, dt and the scale of sums, it counts as an even box of the same moments.
  Real3 lower{};
  Real3 upper{};
  double cells = 1;
  for (int d = 0; d < 3; ++d) {
    const Axis& axis = input.domain[d];
    const double side =
        file.count() == 0 ? axis.length : std::sqrt(12) * file.position.deviation[d];
    const double middle = file.count() == 0 ? axis.lower + axis.length / 2 : file.position.mean[d];
    lower[d] = middle - std::max(side / 2, axis.cell_size());
    upper[d] = middle + std::max(side / 2, axis.cell_size());
    cells *= std::clamp<double>(side * axis.cells_per_length, 1, axis.cells);
  }
  const std::optional<double> peak = file.constants.density;
  const double in_cell =
      peak ? *peak / file.constants.weight.value() : static_cast<double>(file.count()) / cells;
  const double crowding = in_cell >= 1 ? std::min(std::round(in_cell), 1e7) : 1;

  Population species{};
  species.name = name;
  species.from_file = true;
  species.count = file.count();
  species.drift = file.proper_velocity.mean;
  species.thermal = file.proper_velocity.deviation;
  species.layout = Layout(input.domain, 1, lower, upper, {});
  species.per_cell = static_cast<int>(
      section.integer("per_cell", {1, 10'000'000}, static_cast<std::int64_t>(crowding)));
  std::optional<double> density = file.constants.weight;
  if (density) *density *= species.per_cell;
  if (peak && std::fabs(*density / *peak - 1) < 1e-12) density = peak;  // to the bit
  species.mass = read_agreeing(section, "mass", Sign::positive, file.constants.mass, 1);
  species.charge = read_agreeing(section, "charge", Sign::any, file.constants.charge, -1);
  species.density = read_agreeing(section, "density", Sign::positive, density, 1);
  if (!(std::fabs(file.time_ahead) <= 1e20)) refuse("the timeOffset of " + name + " is not finite");
  return species;
}

std::optional<std::int64_t> StartFile::first_free_id(const Parameters& plasma) const {
  std::vector<std::array<std::uint64_t, 2>> ranges;
  for (const Population& s : plasma.species) {
    if (s.count == 0 || !s.from_file) continue;
    if (!species(s.name).ids) return std::nullopt;
    ranges.push_back(*species(s.name).ids);
  }
  std::ranges::sort(ranges);
  const auto overlap = [](const auto& a, const auto& b) { return a[1] >= b[0]; };
  if (std::ranges::adjacent_find(ranges, overlap) != ranges.end()) return std::nullopt;
  if (ranges.empty() || std::ranges::all_of(plasma.species, &Population::from_file)) return 0;
  if (ranges.back()[1] >= std::uint64_t{1} << 62) return std::nullopt;
  return static_cast<std::int64_t>(ranges.back()[1]) + 1;
}

void StartFile::load_species(const Parameters& plasma, int index, State& state) const {
  const Population& population = plasma.species[index];
  const SpeciesFile& file = species(population.name);
  const bool own_ids = first_free_id(plasma).has_value();
  Particles& particles = state.species[index];
  state.add_in_batches(particles, file.count(), [&](std::int64_t first, std::int64_t number) {
    std::vector<InitialParticle> batch = file.read(number, particles.size() - first);
    for (std::int64_t k = 0; !own_ids && k < std::ssize(batch); ++k) {
      batch[k].id = population.first_id + number + k;
    }
    store_particles(batch, particles.columns(), first);
  });
}

void StartFile::load_fields(const State& state) const {
  const double unit = magnetic_unit(units_);
  e_->load(state.fields[electric_field].view(), state.block, 1 / (unit * units_.speed));
  b_->load(state.fields[magnetic_field].view(), state.block, 1 / unit);
}

void StartFile::refuse(const std::string& why) const { throw InputError(key_ + ": " + why); }

}  // namespace godwit::plasma
