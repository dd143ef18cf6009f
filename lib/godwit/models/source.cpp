#include "godwit/models/source.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "godwit/comm/errors.hpp"
#include "godwit/io/particle_file.hpp"
#include "godwit/models/particle_finder.hpp"

namespace godwit {
namespace {

constexpr std::uint64_t position_stream = 0;

Placement uniform_placement(const Domain& domain, std::uint64_t seed) {
  Placement placement{Placement::Shape::uniform, {}, {}, domain, Random(seed, position_stream)};
  for (int d = 0; d < 3; ++d) {
    placement.origin[d] = domain[d].lower;
    placement.spread[d] = domain[d].length;
    if (domain[d].boundary != Boundary::periodic) {
      placement.folding.axes[d].boundary = Boundary::reflect;
    }
  }
  return placement;
}

[[noreturn]] void refuse_outside(const Section& section, std::string_view key, const Domain& domain,
                                 int d, double x) {
  section.refuse(key, fmt::format("{} = {}", "xyz"[d], outside_message(domain[d], x)));
}

void require_inside(const Section& section, std::string_view key, const Domain& domain, int d,
                    double x) {
  if (x < domain[d].lower || x > domain[d].upper) refuse_outside(section, key, domain, d, x);
}

/// The fraction of a clump that lies in [from, to) along an axis, once its tails are folded in.
double gaussian_fraction(const Axis& axis, double centre, double sigma, double from, double to) {
  if (sigma > 2 * axis.length) return (to - from) / axis.length;
  const auto below = [&](double x) {
    return sigma > 0 ? std::erfc((centre - x) / (sigma * std::numbers::sqrt2)) / 2
                     : static_cast<double>(centre < x);
  };
  const int images = 1 + static_cast<int>(5 * sigma / axis.length);
  double fraction = 0;
  for (int image = -images; image <= images; ++image) {
    const double shift = image * axis.length;
    const double mirror = axis.lower + axis.upper + shift;
    fraction += axis.boundary == Boundary::periodic || image % 2 == 0
                    ? below(to + shift) - below(from + shift)
                    : below(mirror - from) - below(mirror - to);
  }
  return fraction;
}

double box_fraction(double lower, double side, double from, double to) {
  if (side == 0) return static_cast<double>(from <= lower && lower < to);
  return std::max(0.0, std::min(to, lower + side) - std::max(from, lower)) / side;
}

}  // namespace

std::int64_t read_count(const Section& particles, int ranks) {
  particles.one_of({"count", "per_rank"});
  particles.expand("per_rank", "count", [&](const Section& given) {
    return Node::integer(given.integer("per_rank", {0, max_particles / ranks}) * ranks);
  });
  return particles.integer("count", {0, max_particles});
}

Source::Source(const ModelInput& input)
    : domain_(input.domain), placement_(uniform_placement(input.domain, input.seed)) {
  const Section particles = input.config.section(
      "particles", {"count", "per_rank", "list", "file", "distribution", "lower", "upper", "center",
                    "sigma", "species", "iteration"});
  const std::string kind = particles.one_of({"count", "per_rank", "list", "file"});
  if (kind == "list") {
    read_list(particles);
  } else if (kind == "file") {
    read_file(particles, input);
  } else {
    drawn_ = true;
    count_ = read_count(particles, input.ranks);
    read_distribution(particles);
  }
}

void Source::read_list(const Section& particles) {
  for (const Section& item : particles.items("list", {"position", "velocity"})) {
    const Motion motion{item.reals("position", Sign::any),
                        item.reals("velocity", Sign::any, Real3{})};
    for (int d = 0; d < 3; ++d) {
      if (!domain_[d].admits(motion.position[d]))
        refuse_outside(item, "position", domain_, d, motion.position[d]);
    }
    list_.push_back({list_.size(), motion});
  }
  count_ = std::ssize(list_);
}

void Source::read_file(const Section& particles, const ModelInput& input) {
  ParticleFileChoice choice{particles.path("file"), {}, {}};
  if (particles.has("species")) choice.species = particles.text("species");
  if (particles.has("iteration")) {
    choice.iteration =
        particles.integer("iteration", {0, std::numeric_limits<std::int64_t>::max()});
  }
  try {
    file_ = input.open_particles(choice, domain_);
  } catch (const InputError& error) {
    particles.refuse("file", error.what());
  }
  particles.respell("file", choice.path);
  count_ = file_->count();
}

void Source::read_distribution(const Section& particles) {
  using Shape = Placement::Shape;
  placement_.shape = static_cast<Shape>(particles.variant(
      "distribution",
      {{"uniform", {}}, {"box", {"lower", "upper"}}, {"gaussian", {"center", "sigma"}}}));
  if (placement_.shape == Shape::box) {
    const Real3 lower = particles.reals("lower", Sign::any);
    const Real3 upper = particles.reals("upper", Sign::any);
    for (int d = 0; d < 3; ++d) {
      require_inside(particles, "lower", domain_, d, lower[d]);
      require_inside(particles, "upper", domain_, d, upper[d]);
      if (upper[d] < lower[d]) particles.refuse("upper", "must not be below particles.lower");
      placement_.origin[d] = lower[d];
      placement_.spread[d] = upper[d] - lower[d];
    }
  } else if (placement_.shape == Shape::gaussian) {
    const auto middle = [&](int d) { return domain_[d].lower + domain_[d].length / 2; };
    placement_.origin =
        particles.reals("center", Sign::any, Real3{middle(0), middle(1), middle(2)});
    placement_.spread = particles.reals("sigma", Sign::not_negative);
    for (int d = 0; d < 3; ++d) {
      require_inside(particles, "center", domain_, d, placement_.origin[d]);
      if (placement_.spread[d] > 1e6 * domain_[d].length) {
        particles.refuse("sigma", "must be at most a million times the domain's length");
      }
    }
  }
}

double Source::expected_in(const Box& block) const {
  auto expected = static_cast<double>(count_);
  for (int d = 0; d < 3; ++d) {
    const Axis& axis = domain_[d];
    const double from = axis.lower + block.lower[d] * axis.cell_size();
    const double to = axis.lower + block.upper[d] * axis.cell_size();
    const double origin = placement_.origin[d];
    expected *= placement_.shape == Placement::Shape::gaussian
                    ? gaussian_fraction(axis, origin, placement_.spread[d], from, to)
                    : box_fraction(origin, placement_.spread[d], from, to);
  }
  return expected;
}

Real3 Source::given_speeds() const {
  if (file_) return file_->top_speeds();
  Real3 speeds{};
  for (const InitialParticle& seed : list_) {
    for (int d = 0; d < 3; ++d) speeds[d] = std::max(speeds[d], std::fabs(seed.motion.velocity[d]));
  }
  return speeds;
}

std::vector<Real3> Source::positions(std::int64_t number, std::int64_t count) const {
  if (file_) return file_->sample_positions(number, count);
  std::vector<Real3> list;
  for (std::int64_t k = 0; k < count; ++k) {
    if (!drawn_) {
      list.push_back(list_[number + k].motion.position);
      continue;
    }
    Vectors one;
    placement_.place({0, 1}, [&](std::int64_t) { return number + k; }, one);
    list.push_back(one[0]);
  }
  return list;
}

void Source::read(std::int64_t number, std::span<InitialParticle> given) const {
  if (file_) {
    file_->read(number, given);
  } else {
    std::copy_n(list_.begin() + number, given.size(), given.begin());
  }
}

std::span<const InitialParticle> Source::read(std::int64_t number, std::int64_t count,
                                              MirroredBuffer<InitialParticle>& buffer) const {
  if (drawn_) return {};
  buffer.reserve(count);
  read(number, buffer.mirror().first(count));
  buffer.to_device(0, count);
  return buffer.device().first(count);
}

// Ranks read even shares of the starts again, and each start travels to its particle.
Tally Source::tally_by_starts(
    const State& state, const Particles& particles,
    const std::function<Tally(std::span<const InitialParticle>)>& work) const {
  ParticleFinder finder(state.comm, particles);
  LargeVector<InitialParticle> starts;
  MirroredBuffer<InitialParticle> arrived("given particles", host_transport);
  std::int64_t found = 0;
  Tally total;
  const auto send_batch = [&](std::int64_t number, std::int64_t count) {
    reuse(starts, count);
    read(number, starts);
    const std::span<const InitialParticle> own = finder.deliver(starts, arrived);
    found += std::ssize(own);
    total += work(own);
  };
  Partition{count_, state.comm.size()}.for_each_batch(state.comm.rank(), batch, send_batch);
  if (found != particles.size()) total.max = std::numeric_limits<double>::infinity();
  return total;
}

}  // namespace godwit
