// Reads meshes into the blocks that own their cells. Each component must have one value for each
// cell of the grid. A rank whose read fails throws only after its last message, so these may be
// called inside `Communicator::agree`.
#pragma once

#include <functional>
#include <span>

#include "godwit/grid/field.hpp"
#include "godwit/io/mesh_run.hpp"
#include "godwit/io/openpmd_reader.hpp"

namespace godwit {

/// Takes some of this rank's cells of a component, in SI units. Both lists are on the host.
using TakeCells = std::function<void(std::size_t component, std::span<const Int3> cells,
                                     std::span<const double> values)>;

/// Collective. `axes` go from the fastest-running in the file to the slowest.
void read_meshes(const Communicator& comm, const Decomposition& blocks,
                 std::span<const Component> components, const Int3& axes, const TakeCells& take);

/// A component in a file, and the component of a field that it goes to.
struct FieldSource {
  Component stored;
  FieldView<double> field;
  int component;
};

/// Collective. Fills the fields' own cells, and not their ghosts.
void read_fields(const Communicator& comm, const Decomposition& blocks,
                 std::span<const FieldSource> sources, const Int3& axes = x_fastest);

}  // namespace godwit
