#include "godwit/io/shared_file.hpp"

#include <unistd.h>

#include "godwit/comm/errors.hpp"
#include "support.hpp"

namespace godwit::test {

TEST_CASE("a file gets its name only if every rank's data reads back", "[io]") {
  const Communicator comm = world();
  const fs::path folder =
      comm.broadcast(fs::temp_directory_path() / ("godwit-" + std::to_string(getpid())));
  const fs::path path = folder / "file.h5";
  const auto lay_out = [&](hid_t file) {
    h5::create_dataset(file, "values", H5T_NATIVE_DOUBLE, {static_cast<hsize_t>(comm.size())});
  };
  // The value is asked for once to be written, and once to be compared.
  const auto write = [&](double first, const std::function<double()>& second) {
    double value = 0;
    int calls = 0;
    const auto values = [&] {
      value = calls++ == 0 || comm.rank() != comm.size() - 1 ? first : second();
      return std::span<const double>(&value, 1);
    };
    try {
      write_shared_file(comm, path, lay_out, 1 << 16,
                        {{"values", {{static_cast<hsize_t>(comm.rank())}, {1}}, true, values}});
    } catch (const SharedError& error) {
      return std::string(error.what());
    }
    return std::string("written");
  };

  CHECK(write(1, [] { return 1; }) == "written");
  CHECK(contains(write(2, [] { return 3; }), "does not read back as it was written"));
  CHECK(
      contains(write(2, []() -> double { throw std::runtime_error("one rank's"); }), "one rank's"));

  double stored = 0;
  h5::read(h5::open(h5::open_file(path), "values"), {{0}, {1}}, H5T_NATIVE_DOUBLE, &stored);
  CHECK(stored == 1);
  if (comm.rank() == 0) CHECK(std::distance(fs::directory_iterator(folder), {}) == 1);
  MPI_Barrier(comm.get());
  if (comm.rank() == 0) fs::remove_all(folder);
}

}  // namespace godwit::test
