#include "godwit/run/tracks.hpp"

#include <algorithm>
#include <utility>

#include "godwit/io/openpmd_layout.hpp"

namespace godwit {
namespace {

constexpr std::size_t filter_size = 1 << 15;
constexpr std::size_t rows_per_delivery = 1 << 14;

std::vector<std::uint8_t> make_filter(const std::vector<std::uint64_t>& ids) {
  std::vector<std::uint8_t> filter(filter_size);
  for (const std::uint64_t id : ids) filter[id % filter_size] = 1;
  return filter;
}

}  // namespace

Tracks::Tracks(const State& state, std::vector<std::uint64_t> ids, double dt)
    : state_(&state),
      relay_(state.comm),
      ids_(std::move(ids)),
      dt_(dt),
      columns_(state.species.at(0).species().columns()),
      device_ids_("tracked ids", ids_),
      filter_("filter of tracked ids", make_filter(ids_)),
      found_("tracked particles", host_transport, std::ssize(ids_) * (1 + columns_)),
      found_count_("count of tracked particles", host_transport, 1),
      values_(columns_ - 1) {
  for (const Particles& particles : state.species) {
    if (column_paths(particles.species()) != column_paths(state.species[0].species())) {
      throw std::invalid_argument("tracks need all species to have the same attributes");
    }
  }
}

std::string Tracks::header() const {
  std::string text = "step,time,id";
  for (const std::string& path : column_paths(state_->species[0].species())) {
    if (path != "id") text += ',' + path;
  }
  std::replace(text.begin(), text.end(), '/', '_');
  return text;
}

void Tracks::find_in(const Particles& particles) {
  const Columns columns = particles.columns();
  const auto ids = device_ids_.span();
  const auto filter = filter_.span();
  const auto found = found_.device();
  const auto count = found_count_.device();
  for_each(
      "tracks:find", particles.size(), KOKKOS_LAMBDA(std::int64_t i) {
        const std::uint64_t id = columns.id(i);
        if (filter[id % filter_size] == 0) return;
        std::size_t place = 0;
        for (std::size_t end = ids.size(); end - place > 1;) {
          const std::size_t middle = (place + end) / 2;
          (ids[middle] <= id ? place : end) = middle;
        }
        if (ids[place] != id) return;
        const std::int64_t at = fetch_add<std::int64_t>(count[0], 1) * (1 + columns.count);
        found[at] = static_cast<double>(place);
        for (int c = 0; c < columns.count; ++c) found[at + 1 + c] = columns(c, i);
      });
}

void Tracks::sample() {
  found_count_.mirror()[0] = 0;
  found_count_.to_device(0, 1);
  for (const Particles& particles : state_->species) find_in(particles);
  found_count_.to_mirror(1);
  const std::int64_t words = found_count_.mirror()[0] * (1 + columns_);
  found_.to_mirror(words);
  for (std::int64_t at = 0; at < words; at += 1 + columns_) {
    const auto record = found_.mirror().subspan(at, 1 + columns_);
    indices_.push_back(steps_.size() * ids_.size() + static_cast<std::uint64_t>(record[0]));
    for (int c = 0; c < columns_; ++c) {
      if (c != id_column) values_[c < id_column ? c : c - 1].push_back(record[1 + c]);
    }
  }
  steps_.push_back(state_->step);
}

bool Tracks::full() const {
  constexpr std::size_t most_steps = 1000;
  return steps_.size() >= most_steps || steps_.size() * ids_.size() >= rows_per_delivery;
}

std::vector<std::vector<double>> Tracks::collect() {
  const Route route = relay_.plan(std::vector<int>(indices_.size(), 0));
  LargeVector<std::uint64_t> indices;
  relay_.forward(route, indices_.data(), indices);
  indices_.clear();
  std::vector<std::vector<double>> rows(state_->comm.rank() == 0 ? steps_.size() * ids_.size() : 0);
  for (const std::uint64_t index : indices) rows[index].resize(values_.size());
  LargeVector<double> column;
  for (std::size_t c = 0; c < values_.size(); ++c) {
    relay_.forward(route, values_[c].data(), column);
    values_[c].clear();
    for (std::size_t k = 0; k < indices.size(); ++k) rows[indices[k]][c] = column[k];
  }
  return rows;
}

std::optional<std::uint64_t> Tracks::first_missing() {
  sample();
  const auto rows = collect();
  steps_.clear();
  const auto missing = std::ranges::find_if(rows, [](const auto& row) { return row.empty(); });
  return state_->comm.least(missing == rows.end() ? std::nullopt
                                                  : std::optional(ids_[missing - rows.begin()]));
}

void Tracks::deliver(StepTable* table) {
  if (steps_.empty()) return;
  const auto rows = collect();
  for (std::size_t k = 0; k < rows.size(); ++k) {
    if (rows[k].empty()) continue;  // It has been absorbed.
    const std::int64_t step = steps_[k / ids_.size()];
    table->add_row(std::span(rows[k]), step, static_cast<double>(step) * dt_,
                   ids_[k % ids_.size()]);
  }
  steps_.clear();
}

}  // namespace godwit
