// As much of HDF5 as a port needs. Every call is one rank's own.
#pragma once

#include <hdf5.h>

#include <stdexcept>
#include <string>
#include <vector>

namespace port {

using Shape = std::vector<hsize_t>;

/// Owns an HDF5 object. The subject is what an error names.
class Handle {
 public:
  Handle(hid_t id, const std::string& subject) : id_(id) { check(id, subject); }
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() { H5Idec_ref(id_); }
  operator hid_t() const { return id_; }

  static void check(std::int64_t status, const std::string& subject) {
    if (status < 0) throw std::runtime_error("HDF5 cannot open, read or write " + subject);
  }

 private:
  hid_t id_;
};

/// The names in a group in alphabetical order, or none if the path leads to anything else.
inline std::vector<std::string> children(hid_t file, const std::string& path) {
  std::vector<std::string> names;
  const auto add = [](hid_t, const char* name, const H5L_info_t*, void* list) {
    static_cast<std::vector<std::string>*>(list)->emplace_back(name);
    return 0;
  };
  H5Literate_by_name(file, path.c_str(), H5_INDEX_NAME, H5_ITER_INC, nullptr, add, &names,
                     H5P_DEFAULT);
  return names;
}

inline Handle open_parameter(hid_t file, const std::string& key) {
  return {H5Aopen_by_name(file, "parameters", key.c_str(), H5P_DEFAULT, H5P_DEFAULT),
          "the parameter " + key};
}

inline std::vector<double> numbers(hid_t file, const std::string& key) {
  const Handle attribute = open_parameter(file, key);
  std::vector<double> values(H5Sget_simple_extent_npoints(Handle(H5Aget_space(attribute), key)));
  Handle::check(H5Aread(attribute, H5T_NATIVE_DOUBLE, values.data()), key);
  return values;
}

inline std::string text(hid_t file, const std::string& key) {
  const Handle attribute = open_parameter(file, key);
  const Handle type(H5Aget_type(attribute), key);
  std::string value(H5Tget_size(type), '\0');
  Handle::check(H5Aread(attribute, type, value.data()), key);
  return value.substr(0, value.find('\0'));
}

inline void set_text(hid_t object, const char* name, const std::string& value) {
  const Handle type(H5Tcopy(H5T_C_S1), name);
  H5Tset_size(type, value.size() + 1);
  const Handle space(H5Screate(H5S_SCALAR), name);
  const Handle attribute(H5Acreate2(object, name, type, space, H5P_DEFAULT, H5P_DEFAULT), name);
  Handle::check(H5Awrite(attribute, type, value.c_str()), name);
}

inline hsize_t length(hid_t file, const std::string& path) {
  const Handle dataset(H5Dopen2(file, path.c_str(), H5P_DEFAULT), path);
  return H5Sget_simple_extent_npoints(Handle(H5Dget_space(dataset), path));
}

/// Ids are 64-bit integers, whose bits a row keeps in a double. All else is doubles.
inline hid_t type_of(const std::string& path) {
  return path.ends_with("/id") ? H5T_NATIVE_UINT64 : H5T_NATIVE_DOUBLE;
}

inline void create_dataset(hid_t file, const std::string& path, const Shape& shape) {
  const Handle links(H5Pcreate(H5P_LINK_CREATE), path);
  H5Pset_create_intermediate_group(links, 1);
  const Handle space(H5Screate_simple(static_cast<int>(shape.size()), shape.data(), nullptr), path);
  const Handle dataset(
      H5Dcreate2(file, path.c_str(), type_of(path), space, links, H5P_DEFAULT, H5P_DEFAULT), path);
}

/// Calls `H5Dread` or `H5Dwrite` on a box of a dataset.
template <class Call>
void transfer(Call call, hid_t file, const std::string& path, const Shape& start,
              const Shape& count, std::vector<double>& values) {
  if (values.empty()) return;
  const Handle dataset(H5Dopen2(file, path.c_str(), H5P_DEFAULT), path);
  const Handle part(H5Dget_space(dataset), path);
  const Handle memory(H5Screate_simple(static_cast<int>(count.size()), count.data(), nullptr),
                      path);
  H5Sselect_hyperslab(part, H5S_SELECT_SET, start.data(), nullptr, count.data(), nullptr);
  Handle::check(call(dataset, type_of(path), memory, part, H5P_DEFAULT, values.data()), path);
}

}  // namespace port
