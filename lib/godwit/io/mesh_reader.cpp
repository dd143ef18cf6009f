#include "godwit/io/mesh_reader.hpp"

#include <algorithm>

#include "godwit/comm/errors.hpp"
#include "godwit/comm/partition.hpp"
#include "godwit/comm/relay.hpp"
#include "godwit/device/buffer.hpp"
#include "godwit/device/loops.hpp"

namespace godwit {
namespace {

/// The places in the dataset of a box's cells, from the cell `first` on.
void list_places(const CellOffsets& offsets, std::size_t first, std::span<std::int64_t> places) {
  const auto& [x, y, z] = offsets;
  while (!places.empty()) {
    const std::size_t row = first / x.size();
    const std::int64_t start = y[row % y.size()] + z[row / y.size()];
    const std::size_t from = first % x.size();
    const std::size_t length = std::min(x.size() - from, places.size());
    for (std::size_t i = 0; i < length; ++i) places[i] = start + x[from + i];
    places = places.subspan(length);
    first += length;
  }
}

void find_readers(const Partition& shares, std::span<const std::int64_t> places,
                  std::span<int> readers) {
  int reader = 0;
  std::int64_t begin = 0;
  std::int64_t end = 0;
  for (std::size_t k = 0; k < places.size(); ++k) {
    if (places[k] < begin || places[k] >= end) {
      reader = shares.owner(places[k]);
      begin = shares.begin(reader);
      end = shares.begin(reader + 1);
    }
    readers[k] = reader;
  }
}

}  // namespace

CellOffsets offsets_in(const Box& grid, const Box& box) {
  CellOffsets offsets;
  std::int64_t stride = 1;
  for (int d = 0; d < 3; stride *= grid.extent(d++)) {
    for (int i = box.lower[d]; i < box.upper[d]; ++i) offsets[d].push_back(i * stride);
  }
  return offsets;
}

LargeVector<double> read_cells(const Communicator& comm, const Component& component,
                               const CellOffsets& offsets) {
  const Partition shares{component.size(), comm.size()};
  const std::int64_t first_stored = shares.begin(comm.rank());
  LargeVector<double> stored;
  LargeVector<double> values;
  comm.agree<InputError>([&] {
    stored.resize(shares.size(comm.rank()));
    values.resize(offsets[0].size() * offsets[1].size() * offsets[2].size());
    component.read(first_stored, stored);
  });

  constexpr std::int64_t batch = 1 << 15;
  Relay relay(comm);
  LargeVector<std::int64_t> places;
  LargeVector<int> readers;
  LargeVector<std::int64_t> asked;
  LargeVector<double> answers;
  const auto most = comm.max<std::int64_t>(std::ssize(values));
  for (std::int64_t done = 0; done < most; done += batch) {
    const std::int64_t first = std::min<std::int64_t>(done, std::ssize(values));
    reuse(places, std::min<std::int64_t>(std::ssize(values) - first, batch));
    reuse(readers, places.size());
    list_places(offsets, first, places);
    find_readers(shares, places, readers);
    const Route route = relay.plan(readers);
    relay.forward(route, places.data(), asked);
    reuse(answers, asked.size());
    std::ranges::transform(asked, answers.begin(),
                           [&](std::int64_t place) { return stored[place - first_stored]; });
    relay.backward(route, answers.data(), values.data() + first);
  }
  return values;
}

void set_cells(const FieldView<double>& field, int component, const Box& box,
               std::span<const double> values, double factor) {
  const Buffer<double> copy("values from a file", values.first(gpu_shapes ? values.size() : 0));
  if (gpu_shapes) values = copy.span();
  for_each_cell(
      "field: load from a file", box, KOKKOS_LAMBDA(const Int3& cell) {
        field(cell, component) = factor * values[box.index(cell)];
      });
  fence();
}

}  // namespace godwit
