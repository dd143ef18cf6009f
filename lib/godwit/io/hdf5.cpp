#include "godwit/io/hdf5.hpp"

#include <fmt/format.h>

#include <array>
#include <cerrno>
#include <fstream>
#include <stdexcept>
#include <system_error>
#include <utility>

namespace godwit::h5 {
namespace {

Handle file_access() {
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);  // Errors are thrown, not printed.
  Handle access(H5Pcreate(H5P_FILE_ACCESS));
  // A file is complete before it gets its name, and many parallel file systems have no locks.
  check(H5Pset_file_locking(access, false, true));
  // The format of HDF5 1.8 is the first with checksums, and every reader in use knows it.
  check(H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V110));
  return access;
}

Handle with_parents() {
  Handle links(H5Pcreate(H5P_LINK_CREATE));
  check(H5Pset_create_intermediate_group(links, 1));
  return links;
}

Handle make_space(const Shape& shape) {
  if (shape.empty()) return Handle(H5Screate(H5S_SCALAR));
  return Handle(H5Screate_simple(static_cast<int>(shape.size()), shape.data(), nullptr));
}

Handle select(hid_t dataset, const Slab& slab) {
  Handle space(H5Dget_space(dataset));
  if (H5Sget_simple_extent_ndims(space) != std::ssize(slab.count)) {
    throw std::runtime_error("a dataset has the wrong number of dimensions");
  }
  check(H5Sselect_hyperslab(space, H5S_SELECT_SET, slab.start.data(), nullptr, slab.count.data(),
                            nullptr));
  return space;
}

Handle string_type(std::size_t length) {
  Handle type(H5Tcopy(H5T_C_S1));
  check(H5Tset_size(type, length));
  check(H5Tset_strpad(type, H5T_STR_NULLPAD));
  return type;
}

void require_filters(hid_t dataset) {
  const Handle layout(H5Dget_create_plist(dataset));
  for (int k = 0; k < H5Pget_nfilters(layout); ++k) {
    std::array<char, 64> name{};
    const H5Z_filter_t filter =
        H5Pget_filter2(layout, k, nullptr, nullptr, nullptr, name.size() - 1, name.data(), nullptr);
    if (filter < 0 || H5Zfilter_avail(filter) > 0) continue;
    throw std::runtime_error(fmt::format(
        "it is compressed with the filter '{}' (number {}), which this HDF5 lacks; set "
        "HDF5_PLUGIN_PATH to a folder with that filter's plugin, or write the file again with gzip "
        "or with no compression",
        name.data(), filter));
  }
}

}  // namespace

void start() {
  H5dont_atexit();
  check(H5open());
}

void check(std::int64_t status) {
  if (status >= 0) return;
  std::string cause;
  const auto keep_innermost = [](unsigned depth, const H5E_error2_t* error, void* text) -> herr_t {
    if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(text) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_innermost, &cause);
  std::erase(cause, '\n');
  throw std::runtime_error("HDF5: " + (cause.empty() ? "a call failed" : cause));
}

Handle::Handle(hid_t id) : id_(id) { check(id); }

Handle::Handle(const Handle& other) : id_(other.id_) { H5Iinc_ref(id_); }

Handle::~Handle() {
  if (id_ >= 0) H5Idec_ref(id_);
}

void Handle::close() { check(H5Idec_ref(std::exchange(id_, H5I_INVALID_HID))); }

Handle create_file(const std::filesystem::path& path) {
  const Handle access = file_access();
  check(H5Pset_alignment(access, /*threshold=*/1 << 16, /*alignment=*/1 << 12));
  return Handle(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, access));
}

Handle open_file(const std::filesystem::path& path) {
  // HDF5's own message for a file that cannot be read is a paragraph.
  std::ifstream stream(path);
  if (stream.peek(); stream.fail()) throw std::system_error(errno, std::generic_category());
  const Handle access = file_access();
  check(H5Pset_sieve_buf_size(access, 1 << 12));  // Or each short read of a sample fetches 64 KiB.
  return Handle(H5Fopen(path.c_str(), H5F_ACC_RDONLY, access));
}

Handle create_group(hid_t parent, const std::string& path) {
  return Handle(H5Gcreate2(parent, path.c_str(), with_parents(), H5P_DEFAULT, H5P_DEFAULT));
}

Handle create_dataset(hid_t parent, const std::string& name, hid_t type, const Shape& shape) {
  const Handle layout(H5Pcreate(H5P_DATASET_CREATE));
  check(H5Pset_alloc_time(layout, H5D_ALLOC_TIME_EARLY));
  check(H5Pset_fill_time(layout, H5D_FILL_TIME_NEVER));
  return Handle(H5Dcreate2(parent, name.c_str(), type, make_space(shape), with_parents(), layout,
                           H5P_DEFAULT));
}

void create_view(hid_t file, const std::string& name, const std::vector<std::string>& columns,
                 hsize_t length) {
  const Handle layout(H5Pcreate(H5P_DATASET_CREATE));
  const Handle space = make_space({length, columns.size()});
  for (hsize_t c = 0; c < columns.size(); ++c) {
    check(H5Sselect_hyperslab(space, H5S_SELECT_SET, Shape{0, c}.data(), nullptr,
                              Shape{length, 1}.data(), nullptr));
    check(H5Pset_virtual(layout, space, ".", columns[c].c_str(), make_space({length})));
  }
  Handle(
      H5Dcreate2(file, name.c_str(), H5T_NATIVE_DOUBLE, space, with_parents(), layout, H5P_DEFAULT))
      .close();
}

bool exists(hid_t parent, const std::string& path) {
  // HDF5 fails, and does not just say no, if a group on the way is missing.
  const std::size_t slash = path.find_last_of('/');
  if (slash != std::string::npos && slash > 0 && !exists(parent, path.substr(0, slash)))
    return false;
  const htri_t found = H5Lexists(parent, path.c_str(), H5P_DEFAULT);
  check(found);
  return found > 0;
}

Handle open(hid_t parent, const std::string& path) {
  return Handle(H5Oopen(parent, path.c_str(), H5P_DEFAULT));
}

bool is_dataset(hid_t object) { return H5Iget_type(object) == H5I_DATASET; }

std::vector<std::string> children(hid_t group) {
  std::vector<std::string> names;
  const auto add = [](hid_t, const char* name, const H5L_info_t*, void* list) -> herr_t {
    static_cast<std::vector<std::string>*>(list)->emplace_back(name);
    return 0;
  };
  check(H5Literate(group, H5_INDEX_NAME, H5_ITER_INC, nullptr, add, &names));
  return names;
}

Shape shape(hid_t dataset) {
  const Handle space(H5Dget_space(dataset));
  Shape extents(H5S_MAX_RANK);
  const int dimensions = H5Sget_simple_extent_dims(space, extents.data(), nullptr);
  check(dimensions);
  extents.resize(dimensions);
  return extents;
}

void read(hid_t dataset, const Slab& slab, hid_t type, void* values) {
  try {
    check(
        H5Dread(dataset, type, make_space(slab.count), select(dataset, slab), H5P_DEFAULT, values));
  } catch (const std::runtime_error&) {
    // Only after a failure: a chunk that an optional filter could not shrink is read without it.
    require_filters(dataset);
    throw;
  }
}

void write(hid_t dataset, const Slab& slab, hid_t type, const void* values) {
  check(
      H5Dwrite(dataset, type, make_space(slab.count), select(dataset, slab), H5P_DEFAULT, values));
}

void set_attribute(hid_t object, const std::string& name, hid_t type, const Shape& shape,
                   const void* values) {
  const Handle attribute(
      H5Acreate2(object, name.c_str(), type, make_space(shape), H5P_DEFAULT, H5P_DEFAULT));
  check(H5Awrite(attribute, type, values));
}

void set_text(hid_t object, const std::string& name, const std::string& text) {
  set_attribute(object, name, string_type(text.size()), {}, text.data());
}

void set_letters(hid_t object, const std::string& name, const std::string& letters) {
  set_attribute(object, name, string_type(1), {letters.size()}, letters.data());
}

bool has_attribute(hid_t object, const std::string& name) {
  const htri_t found = H5Aexists(object, name.c_str());
  check(found);
  return found > 0;
}

Handle open_attribute(hid_t object, const std::string& name) {
  if (!has_attribute(object, name)) throw std::runtime_error("attribute " + name + " is missing");
  return Handle(H5Aopen(object, name.c_str(), H5P_DEFAULT));
}

std::size_t attribute_size(hid_t attribute) {
  const hssize_t size = H5Sget_simple_extent_npoints(Handle(H5Aget_space(attribute)));
  if (size < 1) throw std::runtime_error("an attribute is empty");
  return size;
}

std::vector<std::string> texts(hid_t object, const std::string& name) {
  const Handle attribute = open_attribute(object, name);
  const Handle type(H5Aget_type(attribute));
  if (H5Tget_class(type) != H5T_STRING) {
    throw std::runtime_error("attribute " + name + " is not a string");
  }
  std::vector<std::string> strings;
  if (H5Tis_variable_str(type) > 0) {
    std::vector<char*> pointers(attribute_size(attribute));
    check(H5Aread(attribute, type, static_cast<void*>(pointers.data())));
    for (char* letters : pointers) {
      strings.emplace_back(letters != nullptr ? letters : "");
      H5free_memory(letters);
    }
    return strings;
  }
  const std::size_t length = H5Tget_size(type);
  std::string letters(length * attribute_size(attribute), '\0');
  check(H5Aread(attribute, type, letters.data()));
  const bool space_padded = H5Tget_strpad(type) == H5T_STR_SPACEPAD;  // as Fortran writes them
  for (std::size_t at = 0; at < letters.size(); at += length) {
    const std::string padded = letters.substr(at, length);
    strings.push_back(
        padded.substr(0, space_padded ? padded.find_last_not_of(' ') + 1 : padded.find('\0')));
  }
  return strings;
}

std::string text(hid_t object, const std::string& name) {
  const std::vector<std::string> strings = texts(object, name);
  if (strings.size() != 1) throw std::runtime_error("attribute " + name + " is not one string");
  return strings.front();
}

}  // namespace godwit::h5
