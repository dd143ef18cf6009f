#include "godwit/io/openpmd_reader.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <map>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "godwit/comm/errors.hpp"
#include "godwit/io/shared_metadata.hpp"

namespace godwit {
namespace {

#ifndef __SYCL_DEVICE_ONLY__  // That pass over the file has a shorter type, and makes no code from
                              // it.
#ifndef __HIP_DEVICE_COMPILE__  // Only the host uses it.
static_assert(std::numeric_limits<long double>::digits >= 64, "it must hold any 64-bit integer");
#endif
#endif

/// No file holds more values than this, so a larger shape is refused.
constexpr double most_values = 1e15;

h5::Handle open_component(hid_t parent, const std::string& path) {
  if (!h5::exists(parent, path)) throw std::runtime_error("record " + path + " is missing");
  return h5::open(parent, path);
}

bool is_component(hid_t object) {
  return h5::is_dataset(object) || h5::has_attribute(object, "value");
}

std::string text_or(hid_t object, const std::string& attribute, const std::string& fallback) {
  return h5::has_attribute(object, attribute) ? h5::text(object, attribute) : fallback;
}

/// An absolute path, without the "./" and the spare slashes that writers put into theirs.
std::string join_paths(const std::string& parent, const std::string& child) {
  std::string path;
  const std::filesystem::path joined = parent + '/' + child;
  for (const auto& part : joined.relative_path()) {
    if (!part.empty() && part != ".") path += '/' + part.string();
  }
  return path.empty() ? "/" : path;
}

/// The group of each iteration.
std::map<std::int64_t, std::string> find_iterations(hid_t file) {
  if (!h5::has_attribute(file, "openPMD")) {
    throw std::runtime_error("it is not openPMD: there is no attribute openPMD");
  }
  const std::string version = h5::text(file, "openPMD");
  if (!version.starts_with("1.") && !version.starts_with("2.")) {
    throw std::runtime_error(
        fmt::format("it is openPMD {:.20}, and Godwit reads 1.x and 2.x", version));
  }
  const std::string pattern = text_or(file, "basePath", "/data/%T/");
  const std::size_t number_at = pattern.find("%T");
  const std::string parent = join_paths("", pattern.substr(0, number_at));
  if (!h5::exists(file, parent)) {
    throw std::runtime_error(fmt::format("it has no group {:.200}, its basePath", parent));
  }
  const h5::Handle group = h5::open(file, parent);
  if (number_at == std::string::npos || text_or(file, "iterationEncoding", "") == "variableBased") {
    // HDF5 has no steps, so a variable-based file holds one iteration, whose number is `snapshot`.
    const bool numbered = h5::has_attribute(group, "snapshot");
    return {{numbered ? h5::number<std::int64_t>(group, "snapshot") : 0, parent}};
  }
  std::map<std::int64_t, std::string> iterations;
  for (const std::string& name : h5::children(group)) {
    std::int64_t step = 0;
    const char* end = name.data() + name.size();
    const auto [stop, error] = std::from_chars(name.data(), end, step);
    if (stop != end) continue;
    const std::string path = join_paths(parent, name + pattern.substr(number_at + 2));
    if (error != std::errc{} || !iterations.emplace(step, path).second) {
      throw std::runtime_error(
          fmt::format("the number of iteration {:.200} is too large, or is used twice", path));
    }
  }
  if (iterations.empty()) throw std::runtime_error("it has no iterations in " + parent);
  return iterations;
}

/// Opens a file with the metadata of one iteration, or of all, in every rank's memory.
h5::Handle open_together(const Communicator& comm, const std::filesystem::path& path,
                         std::optional<std::int64_t> iteration) {
  return h5::open_with_shared_metadata(comm, path, [&](const h5::Handle& file) {
    h5::load_metadata(file, "/");
    for (const auto& [step, base] : find_iterations(file)) {
      if (step == iteration.value_or(step)) h5::load_all_metadata(file, base);
    }
  });
}

/// The longest box at the start of a run of values: a part of a row, whole rows, whole planes...
h5::Slab leading_box(const h5::Shape& shape, hsize_t first, hsize_t count) {
  h5::Slab box{shape, shape};
  for (std::size_t d = shape.size(); d-- > 0;) {
    box.start[d] = first % shape[d];
    box.count[d] = std::min(shape[d] - box.start[d], std::max<hsize_t>(count, 1));
    count = box.count[d] == shape[d] ? count / shape[d] : 0;
    first /= shape[d];
  }
  return box;
}

hsize_t volume(const h5::Shape& extents) {
  return std::accumulate(extents.begin(), extents.end(), hsize_t{1}, std::multiplies<>());
}

/// Reads a run of a dataset's values. Where they lie together in the file, that is one request.
template <class T>
void read_run(hid_t dataset, const h5::Shape& shape, hsize_t first, std::span<T> values) {
  const h5::Handle space(H5Dget_space(dataset));
  // HDF5 maps a selection that is not a box to chunks value by value.
  const bool at_once =
      shape.size() > 1 && H5Pget_layout(h5::Handle(H5Dget_create_plist(dataset))) == H5D_CONTIGUOUS;
  const hsize_t count = values.size();
  for (hsize_t done = 0; done < count;) {
    const h5::Slab box = leading_box(shape, first + done, count - done);
    if (at_once) {
      h5::check(H5Sselect_hyperslab(space, done == 0 ? H5S_SELECT_SET : H5S_SELECT_OR,
                                    box.start.data(), nullptr, box.count.data(), nullptr));
    } else {
      h5::read(dataset, box, h5::type_of<T>(), &values[done]);
    }
    done += volume(box.count);
  }
  if (!at_once) return;
  const h5::Handle memory(H5Screate_simple(1, &count, nullptr));
  h5::check(H5Dread(dataset, h5::type_of<T>(), memory, space, H5P_DEFAULT, values.data()));
}

}  // namespace

Component::Component(hid_t parent, std::string path)
    : path_(std::move(path)), object_(open_component(parent, path_)) {
  naming<std::runtime_error>("record " + path_, [&] {
    const bool constant = is_constant();
    if (!constant) {
      shape_ = h5::shape(object_);
    } else if (h5::has_attribute(object_, "shape")) {
      const auto extents = h5::numbers<std::uint64_t>(object_, "shape");
      shape_.assign(extents.begin(), extents.end());
    } else {
      shape_.assign(1, 1);
    }
    double values = 1;
    for (const hsize_t extent : shape_) values *= static_cast<double>(extent);
    if (values > most_values) throw std::runtime_error("it claims over 1e15 values");
    if (h5::has_attribute(object_, "unitSI")) unit_ = h5::number<double>(object_, "unitSI");
    if (values == 0) return;

    const h5::Handle stored = constant ? h5::open_attribute(object_, "value") : object_;
    if (constant && h5::attribute_size(stored) != 1) {
      throw std::runtime_error("it is a constant with more than one value");
    }
    const h5::Handle type(constant ? H5Aget_type(stored) : H5Dget_type(stored));
    const bool is_float = H5Tget_class(type) == H5T_FLOAT;
    wide_ = H5Tget_size(type) > (is_float ? sizeof(double) : sizeof(std::int32_t));
    const bool is_integer = H5Tget_class(type) == H5T_INTEGER;
    unsigned_ = is_integer && H5Tget_sign(type) == H5T_SGN_NONE;
    signed_ = is_integer && !unsigned_;
  });
}

std::int64_t Component::size() const { return static_cast<std::int64_t>(volume(shape_)); }

bool Component::is_zero() const {
  if (!is_constant() || size() == 0) return false;
  double value = 0;
  read(0, {&value, 1});
  return value == 0;
}

std::int64_t Component::length() const {
  if (shape_.size() != 1) throw std::runtime_error("record " + path_ + " is not one-dimensional");
  return static_cast<std::int64_t>(shape_[0]);
}

template <class T>
void Component::read_stored(std::int64_t first, std::span<T> values) const {
  if (values.empty()) return;
  naming<std::runtime_error>("record " + path_, [&] {
    if (is_constant()) {
      std::ranges::fill(values, h5::number<T>(object_, "value"));
    } else if (shape_.empty() || first + std::ssize(values) > size()) {
      throw std::runtime_error("it has too few values");
    } else {
      read_run(object_, shape_, first, values);
    }
  });
}

template void Component::read_stored(std::int64_t, std::span<double>) const;
template void Component::read_stored(std::int64_t, std::span<long double>) const;

void Component::read(std::int64_t first, std::span<double> values) const {
  read_stored(first, values);
  if (unit_ == 1) return;
  for (double& value : values) value *= unit_;
}

void Component::read(std::int64_t first, std::span<std::uint64_t> values) const {
  if (unsigned_) {
    read_stored(first, values);
    return;
  }
  if (signed_) {
    const std::span numbers(reinterpret_cast<std::int64_t*>(values.data()), values.size());
    read_stored(first, numbers);
    if (std::reduce(numbers.begin(), numbers.end(), std::int64_t{0}, std::bit_or<>()) >= 0) return;
  }
  // HDF5's own conversion would drop a fraction, and turn a negative number into 0.
  std::vector<long double> exact(values.size());
  read_stored(first, std::span(exact));
  for (std::int64_t k = 0; k < std::ssize(values); ++k) {
    const bool in_range = exact[k] >= 0 && exact[k] < 0x1p64L;
    if (in_range) values[k] = static_cast<std::uint64_t>(exact[k]);
    if (in_range && values[k] == exact[k]) continue;
    throw std::runtime_error(
        fmt::format("record {}: {} at index {} is {}", path_, static_cast<double>(exact[k]),
                    first + k, exact[k] < 0 ? "negative" : "not a whole number below 2^64"));
  }
}

std::int64_t particle_count(std::span<const Component> components) {
  std::optional<std::int64_t> count;
  for (const Component& component : components) {
    if (component.fits_any_length()) continue;
    if (!count) count = component.length();
    if (component.length() == *count) continue;
    throw std::runtime_error(fmt::format("record {} has {} values, but there are {} particles",
                                         component.path(), component.length(), *count));
  }
  return count.value_or(components.empty() ? 0 : 1);
}

OpenPmdFile::OpenPmdFile(h5::Handle file, std::int64_t step, std::string base)
    : file_(std::move(file)), step_(step), base_(std::move(base)) {}

OpenPmdFile::OpenPmdFile(const std::filesystem::path& path, std::optional<std::int64_t> iteration)
    : OpenPmdFile(h5::open_file(path), iteration) {}

OpenPmdFile::OpenPmdFile(const Communicator& comm, const std::filesystem::path& path,
                         std::optional<std::int64_t> iteration)
    : OpenPmdFile(open_together(comm, path, iteration), iteration) {}

OpenPmdFile::OpenPmdFile(h5::Handle file, std::optional<std::int64_t> iteration)
    : file_(std::move(file)) {
  const auto iterations = find_iterations(file_);
  if (iteration ? !iterations.contains(*iteration) : iterations.size() != 1) {
    std::vector<std::int64_t> steps;
    steps.reserve(iterations.size());
    for (const auto& [step, base] : iterations) steps.push_back(step);
    throw std::runtime_error(fmt::format("{}; its iterations are [{:.200}]",
                                         iteration
                                             ? fmt::format("it has no iteration {}", *iteration)
                                             : "an iteration must be chosen",
                                         fmt::format("{}", fmt::join(steps, ", "))));
  }
  step_ = iteration.value_or(iterations.begin()->first);
  base_ = iterations.at(step_);
}

std::vector<OpenPmdFile> OpenPmdFile::every_iteration(const Communicator& comm,
                                                      const std::filesystem::path& path) {
  const h5::Handle file = open_together(comm, path, {});
  std::vector<OpenPmdFile> all;
  for (const auto& [step, base] : find_iterations(file)) all.push_back({file, step, base});
  return all;
}

double OpenPmdFile::time() const { return h5::number<double>(h5::open(file_, base_), "time"); }

std::optional<std::string> OpenPmdFile::group_path(const std::string& attribute) const {
  if (!h5::has_attribute(file_, attribute)) return std::nullopt;
  std::string path = join_paths(base_, h5::text(file_, attribute));
  if (!h5::exists(file_, path)) return std::nullopt;
  return path;
}

std::optional<std::string> OpenPmdFile::meshes_path() const {
  // Where the grid has an axis of one cell, `meshesPath` leads viewers to a copy without that axis.
  const std::string own = "godwitMeshesPath";
  return group_path(h5::has_attribute(file_, own) ? own : "meshesPath");
}

std::vector<std::string> OpenPmdFile::members(const std::string& group) const {
  std::vector<std::string> names = h5::children(h5::open(file_, group));
  const auto meshes = meshes_path();
  std::erase_if(names, [&](const std::string& name) { return join_paths(group, name) == meshes; });
  return names;
}

bool OpenPmdFile::has_ungrouped_species() const {
  const auto path = group_path("particlesPath");
  return path && h5::exists(file_, join_paths(*path, "position")) &&
         !h5::exists(file_, join_paths(*path, "position/position"));
}

std::vector<std::string> OpenPmdFile::species() const {
  const auto path = group_path("particlesPath");
  if (!path) return {};
  if (!has_ungrouped_species()) return members(*path);
  return {text_or(h5::open(file_, *path), "speciesType", "particles")};
}

std::string OpenPmdFile::species_path(const std::string& species) const {
  const std::vector<std::string> names = this->species();
  if (std::ranges::find(names, species) == names.end()) {
    throw std::runtime_error(fmt::format("it has no species '{}'; its species are [{}]", species,
                                         fmt::join(names, ", ")));
  }
  return join_paths(group_path("particlesPath").value(), has_ungrouped_species() ? "" : species);
}

std::vector<std::string> OpenPmdFile::components(const std::string& group) const {
  const h5::Handle parent = h5::open(file_, group);
  std::vector<std::string> paths;
  for (const std::string& name : members(group)) {
    if (name == "particlePatches") continue;
    const h5::Handle record = h5::open(parent, name);
    if (is_component(record)) {
      paths.push_back(name);
    } else {
      for (const std::string& part : h5::children(record)) {
        paths.push_back(fmt::format("{}/{}", name, part));
      }
    }
  }
  return paths;
}

Component OpenPmdFile::component(const std::string& group, const std::string& path) const {
  return {h5::open(file_, group), path};
}

}  // namespace godwit
