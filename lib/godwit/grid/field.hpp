#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "godwit/device/buffer.hpp"
#include "godwit/device/loops.hpp"
#include "godwit/domain/box.hpp"
#include "godwit/grid/grid_view.hpp"
#include "godwit/math/dimension.hpp"

namespace godwit {

/// A field, as a model declares it.
struct Mesh {
  std::string name;
  int components = 1;
  Dimension dimension{};
  /// Where in its cell each component belongs. Without a list, all are in the middle.
  std::vector<Real3> places{};
};

/// A field as kernels see it. Cells are addressed by global index, and a cell's components lie
/// side by side, so that a gather or a short halo row touches few cache lines.
template <class T>
struct FieldView {
  KOKKOS_FORCEINLINE_FUNCTION T& operator()(const Int3& cell, int component = 0) const {
    return values[stored.index(cell) * components + component];
  }

  /// For formulas, which know how many components it has.
  template <int N>
  GridView<T, N> grid() const {
    return {values.data(), stored};
  }

  /// With the indices (x, y, z, component), counted from the first ghost.
  auto kokkos_view() const {
    const std::size_t row = std::size_t{1} * components * stored.extent(0);
    return Kokkos::View<T****, Kokkos::LayoutStride, DeviceSpace, Kokkos::MemoryUnmanaged>(
        values.data(),
        Kokkos::LayoutStride(stored.extent(0), components, stored.extent(1), row, stored.extent(2),
                             row * stored.extent(1), components, 1));
  }

  std::span<T> values;
  Box stored;  // the block and its ghosts
  int components;
};

/// Values at the centres of a block's cells, and of the ghost cells around it.
template <class T>
class Field {
 public:
  /// All values start at zero.
  Field(const std::string& name, const Box& block, const Int3& ghost_width, int components)
      : stored_(block.grown(ghost_width)),
        components_(components),
        values_(name + " field", stored_.volume() * components) {
    clear();
  }

  FieldView<T> view() const { return {values_.span(), stored_, components_}; }

  void clear() const {
    const std::span<T> values = values_.span();
    for_each_independent(
        "field: clear", std::ssize(values), KOKKOS_LAMBDA(std::int64_t i) { values[i] = 0; });
  }

 private:
  Box stored_;
  int components_;
  Buffer<T> values_;
};

/// Calls `body(cell)` for the cells [first, last) of a box, vectorised along x on a CPU.
template <class Body>
KOKKOS_FORCEINLINE_FUNCTION void visit_cells(const Box& box, std::int64_t first, std::int64_t last,
                                             const Body& body) {
  while (first < last) {
    const Int3 start = box.cell(first);
    const auto row =
        static_cast<int>(std::min<std::int64_t>(last - first, box.upper[0] - start[0]));
    GODWIT_INDEPENDENT_ITERATIONS
    for (int i = 0; i < row; ++i) body(Int3{start[0] + i, start[1], start[2]});
    first += row;
  }
}

/// Calls `body(cell)` for the cells of a box. No call may touch what another writes.
template <class Body>
void for_each_cell(Label label, const Box& box, const Body& body) {
  for_each_share(
      Exec(), label, 0, box.volume(), KOKKOS_LAMBDA(std::int64_t first, std::int64_t last) {
        visit_cells(box, first, last, body);
      });
}

/// The same for several boxes, in one launch.
template <std::size_t N, class Body>
void for_each_cell(Label label, const std::array<Box, N>& boxes, const Body& body) {
  std::int64_t cells = 0;
  for (const Box& box : boxes) cells += box.volume();
  for_each_share(
      Exec(), label, 0, cells, KOKKOS_LAMBDA(std::int64_t first, std::int64_t last) {
        for (std::size_t b = 0; b < N && last > 0; ++b) {
          const std::int64_t volume = boxes[b].volume();
          visit_cells(boxes[b], first > 0 ? first : 0, last < volume ? last : volume, body);
          first -= volume;
          last -= volume;
        }
      });
}

/// Copies a box of cells between fields with the same components.
inline void copy_cells(const FieldView<double>& to, const FieldView<double>& from, const Box& box) {
  for_each_cell(
      "field: copy cells", box, KOKKOS_LAMBDA(const Int3& cell) {
        for (int c = 0; c < to.components; ++c) to(cell, c) = from(cell, c);
      });
}

/// Combines the tallies `term(cell)` over the cells of a box, and waits for the result.
template <class Term>
Tally tally_cells(Label label, const Box& box, const Term& term) {
  // A CPU thread takes a row at a time, and so finds a cell without dividing.
  const int run = gpu_shapes ? 1 : box.extent(0);
  return tally(
      label, box.volume() / run, KOKKOS_LAMBDA(std::int64_t k) {
        const Int3 start = box.cell(k * run);
        Tally sum;
        for (int i = 0; i < run; ++i) sum += term(Int3{start[0] + i, start[1], start[2]});
        return sum;
      });
}

}  // namespace godwit
