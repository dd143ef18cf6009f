// HDF5 with owners for its handles, and exceptions for its errors.
#pragma once

#include <hdf5.h>

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "godwit/comm/communicator.hpp"

namespace godwit::h5 {

using Shape = std::vector<hsize_t>;

/// A box of a dataset's elements.
struct Slab {
  Shape start;
  Shape count;
};

/// Call it before MPI starts. HDF5 then does not clean up at exit or in `MPI_Finalize`, where it
/// crashes if a file has failed to close. Every handle has an owner, so nothing is left to clean.
void start();

/// Throws HDF5's own account of what went wrong, if `status` is negative.
void check(std::int64_t status);

/// The owner of a reference to any HDF5 object.
class Handle {
 public:
  explicit Handle(hid_t id);
  Handle(const Handle& other);
  Handle(Handle&& other) noexcept : id_(std::exchange(other.id_, H5I_INVALID_HID)) {}
  Handle& operator=(const Handle&) = delete;
  ~Handle();

  operator hid_t() const { return id_; }

  /// For a file that was written to: unlike the destructor, it reports a failure.
  void close();

 private:
  hid_t id_;
};

/// Creating and opening a file is not collective. A new file has a checksum on all of its
/// structure.
Handle create_file(const std::filesystem::path& path);
Handle open_file(const std::filesystem::path& path);

/// Creating a group or a dataset also creates the missing groups above it.
Handle create_group(hid_t parent, const std::string& path);
/// The dataset is contiguous, and its space in the file is allocated at once.
Handle create_dataset(hid_t parent, const std::string& name, hid_t type, const Shape& shape);

/// A virtual dataset, which takes no space, whose columns are lists of doubles in the same file.
void create_view(hid_t file, const std::string& name, const std::vector<std::string>& columns,
                 hsize_t length);

/// Whether a path leads anywhere.
bool exists(hid_t parent, const std::string& path);
Handle open(hid_t parent, const std::string& path);
bool is_dataset(hid_t object);
/// The names in a group, in alphabetical order.
std::vector<std::string> children(hid_t group);
Shape shape(hid_t dataset);

/// If the dataset needs a compression filter that is not installed, the error names the filter.
void read(hid_t dataset, const Slab& slab, hid_t type, void* values);
void write(hid_t dataset, const Slab& slab, hid_t type, const void* values);

template <class T>
hid_t type_of() {
  if constexpr (std::is_same_v<T, double>) return H5T_NATIVE_DOUBLE;
  if constexpr (std::is_same_v<T, long double>) return H5T_NATIVE_LDOUBLE;
  if constexpr (std::is_same_v<T, std::uint32_t>) return H5T_NATIVE_UINT32;
  if constexpr (std::is_same_v<T, std::uint64_t>) return H5T_NATIVE_UINT64;
  if constexpr (std::is_same_v<T, std::int64_t>) return H5T_NATIVE_INT64;
}

/// An empty shape makes a scalar.
void set_attribute(hid_t object, const std::string& name, hid_t type, const Shape& shape,
                   const void* values);

template <class T>
void set_number(hid_t object, const std::string& name, T value) {
  set_attribute(object, name, type_of<T>(), {}, &value);
}

template <class Range>
void set_numbers(hid_t object, const std::string& name, const Range& values) {
  set_attribute(object, name, type_of<typename Range::value_type>(), Shape(1, values.size()),
                values.data());
}

/// A string of fixed length, as openPMD requires.
void set_text(hid_t object, const std::string& name, const std::string& text);
/// A list of strings of one letter each.
void set_letters(hid_t object, const std::string& name, const std::string& letters);

bool has_attribute(hid_t object, const std::string& name);
/// Throws if the attribute is missing.
Handle open_attribute(hid_t object, const std::string& name);
std::size_t attribute_size(hid_t attribute);

/// At least one number, converted from whatever type it was stored in.
template <class T>
std::vector<T> numbers(hid_t object, const std::string& name) {
  const Handle attribute = open_attribute(object, name);
  std::vector<T> values(attribute_size(attribute));
  check(H5Aread(attribute, type_of<T>(), values.data()));
  return values;
}

template <class T>
T number(hid_t object, const std::string& name) {
  return numbers<T>(object, name).front();
}

/// At least one string, of fixed or variable length.
std::vector<std::string> texts(hid_t object, const std::string& name);
/// Exactly one string.
std::string text(hid_t object, const std::string& name);

}  // namespace godwit::h5
