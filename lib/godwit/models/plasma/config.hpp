#pragma once

#include "godwit/models/model.hpp"
#include "godwit/models/plasma/start_file.hpp"

namespace godwit::plasma {

/// E and B, on the Yee grid.
std::vector<Mesh> field_meshes();

/// A number that is far from overflow.
double read_parameter(const Section& section, std::string_view key, Sign sign, double fallback);

/// The parameters as the `plasma` section gives them.
class Config : public Parameters {
 public:
  /// Refuses a `dt` that is unstable.
  explicit Config(const ModelInput& input);

  std::optional<StartFile> file;

 private:
  void read_species(const ModelInput& input, const Section& plasma);
  void read_walls(const Section& plasma, const Section& domain_section);
  void read_fields(const Section& plasma);
  void read_magnetic_profiles(const Section& plasma);
  void read_dt(const Section& time);
};

}  // namespace godwit::plasma
