#pragma once

#include "godwit/models/flow/parameters.hpp"
#include "godwit/models/source.hpp"

namespace godwit::flow {

/// The parameters as the `flow` section gives them, and the particles' start.
class Config : public Parameters {
 public:
  /// Refuses a `dt` that is unstable or outruns the ghosts.
  explicit Config(const ModelInput& input);

  Source source;
  /// With `flow.field: file`, the fluid's velocity is this record times `speed`.
  std::shared_ptr<const MeshFile> file;
  double speed = 0;

 private:
  void read_field(const Section& flow, const ModelInput& input);
  void read_motion(const Section& flow);
  void read_heat(const Section& flow, const Domain& domain);
  void read_dt(const Section& time, const Domain& domain);
  /// The most that a particle's speed can be along each axis, up to a time.
  Real3 speeds_until(double time) const;
  /// The same in cells, along the fastest axis.
  double cells_per_time(const Domain& domain, double until) const;
};

}  // namespace godwit::flow
