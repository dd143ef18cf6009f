#include "godwit/models/plasma/parameters.hpp"

#include <algorithm>

namespace godwit::plasma {

bool Parameters::perturbed() const {
  return wave_field != Real3{} ||
         sum([](const Population& s) { return std::fabs(s.perturbation); }) > 0;
}

double Parameters::perturbation_field() const {
  const double charge =
      sum([](const Population& s) { return s.charge * s.density * s.perturbation; });
  const Real3 k = wave_vector();
  return charge == 0 ? 0 : std::fabs(charge) / (exact::two_pi * std::sqrt(dot(k, k)));
}

// No particle is faster than light, so none has more current than charge. Room for all particles in
// one cell would leave a large run few digits; past this much crowding, E becomes NaN.
FixedPoint Parameters::current_scale() const {
  constexpr std::int64_t most_crowding = 4096;
  double charge = 0;
  for (const Population& s : species) charge = std::max(charge, std::fabs(s.charge) * s.weight());
  std::int64_t per_cell = 0;
  for (const Population& s : species) per_cell += s.per_cell;
  return FixedPoint(charge, per_cell * std::min(domain.box().volume(), most_crowding));
}

double Parameters::mean_charge() const {
  return sum([&](const Population& s) {
    const double filled =
        static_cast<double>(s.count) / (s.per_cell * static_cast<double>(domain.box().volume()));
    return s.charge * s.density * filled;
  });
}

}  // namespace godwit::plasma
