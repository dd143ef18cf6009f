// A block's rows are scattered over a mesh's dataset, and would each be a request. So a rank reads
// one run of consecutive values instead, and ranks fetch their cells from each other. This is known
// as two-phase I/O.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "godwit/comm/large_vector.hpp"
#include "godwit/grid/field.hpp"
#include "godwit/io/openpmd_reader.hpp"

namespace godwit {

/// Where the cells of a box lie among a dataset's values: cell (i, j, k), counted from the box's
/// corner, is at `[0][i] + [1][j] + [2][k]`.
using CellOffsets = std::array<std::vector<std::int64_t>, 3>;

/// Those of a box in a dataset of the whole grid, with x running fastest.
CellOffsets offsets_in(const Box& grid, const Box& box);

/// Collective. The values of this rank's cells, in SI units, with x running fastest. Each rank
/// makes one request, for an even share. If any fails, all throw `InputError`.
LargeVector<double> read_cells(const Communicator& comm, const Component& component,
                               const CellOffsets& offsets);

/// Sets a component of a field in a box to such values, which are on the host, times `factor`.
void set_cells(const FieldView<double>& field, int component, const Box& box,
               std::span<const double> values, double factor = 1);

}  // namespace godwit
