#pragma once

#include "godwit/models/model.hpp"
#include "godwit/models/plasma/parameters.hpp"

namespace godwit::plasma {

/// The parameters as the `plasma` section gives them.
class Config : public Parameters {
 public:
  /// Refuses a `dt` that is unstable.
  explicit Config(const ModelInput& input);

 private:
  void read_species(const Section& plasma);
  void read_walls(const Section& plasma, const Section& domain_section);
  void read_fields(const Section& plasma);
  void read_magnetic_profiles(const Section& plasma);
  void read_dt(const Section& time);
};

}  // namespace godwit::plasma
