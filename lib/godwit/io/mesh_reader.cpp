#include "godwit/io/mesh_reader.hpp"

#include <exception>
#include <stdexcept>

#include "godwit/device/mirrored_buffer.hpp"

namespace godwit {
namespace {

/// Host values as kernels see them. They are valid until the buffer is reused.
template <class T>
std::span<const T> on_device(Buffer<T>& buffer, std::span<const T> values) {
  if (!gpu_shapes) return values;
  buffer.reserve(std::ssize(values));
  copy_async<DeviceSpace, Kokkos::HostSpace>(buffer.span().data(), values.data(),
                                             std::ssize(values));
  return buffer.span().first(values.size());
}

void scatter(const FieldView<double>& field, int component, std::span<const Int3> cells,
             std::span<const double> values) {
  for_each(
      "file: scatter cells", std::ssize(cells),
      KOKKOS_LAMBDA(std::int64_t k) { field(cells[k], component) = values[k]; });
  fence();
}

}  // namespace

void read_meshes(const Communicator& comm, const Decomposition& blocks,
                 std::span<const Component> components, const Int3& axes, const TakeCells& take) {
  if (components.empty()) return;
  std::exception_ptr failure;
  const auto unless_failed = [&](const auto& work) {
    try {
      if (!failure) work();
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
  };
  LargeVector<double> stored;
  LargeVector<double> own;
  const auto read = [&](MeshRun& run) {
    reuse(stored, run.count());
    reuse(own, run.cells().size());
    for (std::size_t c = 0; c < components.size(); ++c) {
      unless_failed([&] {
        if (components[c].size() != blocks.grid().volume()) {
          throw std::runtime_error("record " + components[c].path() + " has the wrong shape");
        }
        components[c].read(run.first(), stored);
      });
      run.to_owners(stored, own);
      unless_failed([&] { take(c, run.cells(), own); });
    }
  };
  for_each_mesh_run(comm, blocks, read, axes);
  if (failure) std::rethrow_exception(failure);
}

void read_fields(const Communicator& comm, const Decomposition& blocks,
                 std::span<const FieldSource> sources, const Int3& axes) {
  std::vector<Component> components;
  for (const FieldSource& source : sources) components.push_back(source.stored);
  Buffer<Int3> cell_buffer("cells from a file");
  Buffer<double> value_buffer("values from a file");
  read_meshes(comm, blocks, components, axes,
              [&](std::size_t c, std::span<const Int3> cells, std::span<const double> values) {
                scatter(sources[c].field, sources[c].component, on_device(cell_buffer, cells),
                        on_device(value_buffer, values));
              });
}

}  // namespace godwit
