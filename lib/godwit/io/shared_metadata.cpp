#include "godwit/io/shared_metadata.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <limits>
#include <map>
#include <memory>
#include <system_error>

#if H5_VERSION_GE(1, 13, 0)
#include <H5FDdevelop.h>
#endif

namespace godwit::h5 {
namespace {

constexpr haddr_t page_bytes = 4096;

/// The pages of a file that are in memory, by their numbers.
struct Pages {
  using Page = std::array<char, page_bytes>;

  std::string pack() const {
    std::string bytes;
    for (const auto& [number, page] : held) {
      bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
      bytes.append(page.data(), page.size());
    }
    return bytes;
  }

  void unpack(const std::string& bytes) {
    for (std::size_t at = 0; at < bytes.size(); at += sizeof(haddr_t) + page_bytes) {
      haddr_t number = 0;
      std::memcpy(&number, &bytes[at], sizeof number);
      std::memcpy(held[number].data(), &bytes[at + sizeof number], page_bytes);
    }
  }

  std::map<haddr_t, Page> held;
  bool recording = false;  // whether a page that is read is kept
};

/// What HDF5 copies bit by bit from a property list to the driver.
struct DriverSettings {
  const std::shared_ptr<Pages>* pages;
};

/// An open file, as HDF5's virtual file layer wants it. Failures set `errno`.
struct DriverFile : H5FD_t {
  /// HDF5 expects zeros past the end of the file.
  bool read_stored(haddr_t address, std::span<char> bytes) const {
    while (!bytes.empty()) {
      const ssize_t got =
          pread(descriptor, bytes.data(), bytes.size(), static_cast<off_t>(address));
      if (got == 0) break;
      if (got < 0 && errno == EINTR) continue;
      if (got < 0) return false;
      address += got;
      bytes = bytes.subspan(got);
    }
    std::ranges::fill(bytes, 0);
    return true;
  }

  bool holds(haddr_t first_page, haddr_t end_page) const {
    while (first_page < end_page && pages->held.contains(first_page)) ++first_page;
    return first_page == end_page;
  }

  bool read(haddr_t address, std::span<char> bytes) const {
    const haddr_t first = address / page_bytes;
    const haddr_t end = (address + bytes.size() + page_bytes - 1) / page_bytes;
    if (!pages->recording && !holds(first, end)) return read_stored(address, bytes);
    for (haddr_t number = first; number < end; ++number) {
      if (!pages->held.contains(number)) {
        Pages::Page page;
        if (!read_stored(number * page_bytes, page)) return false;
        pages->held.emplace(number, page);
      }
      const std::size_t skipped = number == first ? address % page_bytes : 0;
      const std::size_t length = std::min<std::size_t>(page_bytes - skipped, bytes.size());
      std::memcpy(bytes.data(), &pages->held.at(number)[skipped], length);
      bytes = bytes.subspan(length);
    }
    return true;
  }

  int descriptor = -1;
  haddr_t size = 0;
  haddr_t allocated = 0;  // HDF5's "end of address"
  std::shared_ptr<Pages> pages;
};

herr_t report_errno() {
  H5Epush2(H5E_DEFAULT, __FILE__, __func__, __LINE__, H5E_ERR_CLS, H5E_IO, H5E_READERROR, "%s",
           std::strerror(errno));
  return -1;
}

H5FD_t* open_for_driver(const char* name, unsigned /*flags*/, hid_t access, haddr_t /*most*/) {
  auto file = std::make_unique<DriverFile>();
  // A file that an external link leads to is opened without the settings.
  const auto* settings = static_cast<const DriverSettings*>(H5Pget_driver_info(access));
  H5Eclear2(H5E_DEFAULT);  // Their absence would be named as the cause of any later failure.
  file->pages = settings != nullptr ? *settings->pages : std::make_shared<Pages>();
  file->descriptor = ::open(name, O_RDONLY | O_CLOEXEC);
  if (file->descriptor < 0) {
    report_errno();
    return nullptr;
  }
  file->size = std::max<off_t>(lseek(file->descriptor, 0, SEEK_END), 0);
  return file.release();
}

hid_t register_driver() {
  static H5FD_class_t driver{};
#if H5_VERSION_GE(1, 13, 2)
  driver.version = H5FD_CLASS_VERSION;
#endif
#if H5_VERSION_GE(1, 13, 0)
  driver.value = 511;  // of the numbers for drivers that are not registered with the HDF Group
#endif
  driver.name = "godwit_shared_metadata";
  driver.maxaddr = std::numeric_limits<off_t>::max();
  driver.fc_degree = H5F_CLOSE_WEAK;
  driver.fapl_size = sizeof(DriverSettings);
  driver.open = open_for_driver;
  driver.close = [](H5FD_t* opened) {
    const std::unique_ptr<DriverFile> file(static_cast<DriverFile*>(opened));
    return ::close(file->descriptor);
  };
  driver.get_eoa = [](const H5FD_t* file, H5FD_mem_t) {
    return static_cast<const DriverFile*>(file)->allocated;
  };
  driver.set_eoa = [](H5FD_t* file, H5FD_mem_t, haddr_t address) {
    static_cast<DriverFile*>(file)->allocated = address;
    return 0;
  };
  driver.get_eof = [](const H5FD_t* file, H5FD_mem_t) {
    return static_cast<const DriverFile*>(file)->size;
  };
  driver.read = [](H5FD_t* file, H5FD_mem_t, hid_t, haddr_t address, std::size_t size, void* to) {
    const bool done = static_cast<DriverFile*>(file)->read(address, {static_cast<char*>(to), size});
    return done ? 0 : report_errno();
  };
  driver.write = [](H5FD_t*, H5FD_mem_t, hid_t, haddr_t, std::size_t, const void*) { return -1; };
  return H5FDregister(&driver);
}

Handle open_through(const std::shared_ptr<Pages>& pages, const std::filesystem::path& path) {
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);  // Errors are thrown, not printed.
  static const hid_t driver = register_driver();
  const Handle access(H5Pcreate(H5P_FILE_ACCESS));
  const DriverSettings settings{&pages};
  check(H5Pset_driver(access, driver, &settings));
  const hid_t file = H5Fopen(path.c_str(), H5F_ACC_RDONLY, access);
  // That one says plainly why a file cannot be read.
  return file >= 0 ? Handle(file) : open_file(path);
}

herr_t load_attribute(hid_t object, const char* name, const H5A_info_t* /*info*/, void* /*data*/) {
  try {
    // A string of variable length lies apart from its attribute.
    const Handle type(H5Aget_type(open_attribute(object, name)));
    if (H5Tis_variable_str(type) > 0) texts(object, name);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): its user will find the fault.
  }
  return 0;
}

}  // namespace

Handle open_with_shared_metadata(const Communicator& comm, const std::filesystem::path& path,
                                 const std::function<void(const Handle& file)>& rehearse) {
  const auto pages = std::make_shared<Pages>();
  if (comm.size() == 1) return open_through(pages, path);
  if (comm.rank() == 0) {
    pages->recording = true;
    try {
      rehearse(open_through(pages, path));
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): all ranks will meet it.
    }
    pages->recording = false;
    if (pages->held.size() > max_piece_bytes / (2 * page_bytes)) pages->held.clear();
  }
  pages->unpack(comm.broadcast(pages->pack()));
  return open_through(pages, path);
}

void load_metadata(hid_t parent, const std::string& path) {
  const hid_t id = H5Oopen(parent, path.c_str(), H5P_DEFAULT);
  if (id < 0) return;
  const Handle object(id);
  H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, load_attribute, nullptr);
}

void load_all_metadata(hid_t parent, const std::string& path) {
  load_metadata(parent, path);
  const auto load = [](hid_t group, const char* name, const H5L_info_t*, void*) -> herr_t {
    load_metadata(group, name);
    return 0;
  };
  H5Lvisit_by_name(parent, path.c_str(), H5_INDEX_NAME, H5_ITER_NATIVE, load, nullptr, H5P_DEFAULT);
}

}  // namespace godwit::h5
