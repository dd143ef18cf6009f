#include <unistd.h>

#include <numeric>
#include <random>

#include "godwit/comm/errors.hpp"
#include "godwit/io/file_writer.hpp"
#include "godwit/io/mesh_shares.hpp"
#include "support.hpp"

namespace godwit::test {

TEST_CASE("a file gets its name only if every rank's data reads back", "[io]") {
  const Communicator comm = world();
  const bool in_background = GENERATE(false, true);
  const fs::path folder =
      comm.broadcast(fs::temp_directory_path() / ("godwit-" + std::to_string(getpid())));
  const fs::path path = folder / "file.h5";
  const std::int64_t mine = std::int64_t{2} * comm.rank();
  // The last rank goes on to write `later`, where it may spoil its first piece.
  const auto write = [&](const std::vector<double>& values, const std::optional<Piece>& later) {
    FilePlan plan{path, {"values"}, std::int64_t{16} * comm.size(), 1 << 16};
    plan.digest_term = [&] { return ~std::uint64_t{0}; };
    plan.lay_out = [&](hid_t file, std::uint64_t digest) {
      h5::create_dataset(file, "values", H5T_NATIVE_DOUBLE, {hsize_t{2} * comm.size()});
      h5::set_number(file, "digest", digest);
    };
    plan.pieces = [&](const PieceSink& sink) {
      sink({"values", mine, values});
      if (later && comm.rank() == comm.size() - 1) sink(*later);
    };
    FileWriter writer(comm, {plan});
    // The first rank waits in `finish` while the others are still taking steps.
    while (in_background && !writer.done() && (comm.rank() > 0 || comm.size() == 1)) {
      writer.progress();
      usleep(100);
    }
    try {
      writer.finish();
    } catch (const SharedError& error) {
      return std::string(error.what());
    }
    return std::string("written");
  };

  CHECK(write({1, 2}, {}) == "written");
  for (const std::vector<double>& spoilt : {std::vector{3.0, 5.0}, std::vector{4.0, 3.0}}) {
    CHECK(contains(write({3, 4}, Piece{"values", mine, spoilt}),
                   "does not read back as it was written"));
  }
  CHECK(contains(write({3, 4}, Piece{"others", 0, std::array{5.0}}), "has no place in the file"));

  std::vector<double> stored(2);
  const h5::Handle file = h5::open_file(path);
  h5::read(h5::open(file, "values"), {h5::Shape(1, mine), h5::Shape(1, 2)}, H5T_NATIVE_DOUBLE,
           stored.data());
  CHECK(stored == std::vector<double>{1, 2});
  CHECK(h5::number<std::uint64_t>(file, "digest") + comm.size() == 0);
  if (comm.rank() == 0) CHECK(std::distance(fs::directory_iterator(folder), {}) == 1);
  MPI_Barrier(comm.get());
  if (comm.rank() == 0) fs::remove_all(folder);
}

TEST_CASE("a file in the background is timed by its slowest rank", "[io]") {
  const Communicator comm = world();
  const fs::path folder =
      comm.broadcast(fs::temp_directory_path() / ("godwit-" + std::to_string(getpid())));
  double recorded = 0;
  FilePlan plan{folder / "file.h5", {}, 0, 1 << 16};
  plan.lay_out = [](hid_t, std::uint64_t) {};
  plan.pieces = [&](const PieceSink&) { usleep(comm.rank() == comm.size() - 1 ? 200'000 : 0); };
  plan.after = [&](const WriteTimes& times) { recorded = times.total(); };
  FileWriter writer(comm, {plan});
  for (; !writer.done(); usleep(100)) writer.progress();
  writer.finish();
  CHECK(writer.times().total() >= 0.2);
  if (comm.rank() > 0) return;
  CHECK(recorded >= 0.2);
  fs::remove_all(folder);
}

TEST_CASE("the shares of a mesh get each cell once, from the block that holds it", "[serial]") {
  std::mt19937 random(1);
  const auto up_to = [&](std::int64_t most) { return static_cast<int>(1 + random() % most); };
  for (int trial = 0; trial < 300; ++trial) {
    const Box grid{{}, {up_to(9), up_to(6), up_to(5)}};
    const Decomposition blocks(grid, up_to(std::min<std::int64_t>(grid.volume(), 40)));
    const int parts = up_to(3);
    using Message = std::array<std::int64_t, 5>;  // from, to, part, first and count
    std::vector<Message> sent;
    std::vector<Message> received;
    std::vector<std::int64_t> file;
    for (int rank = 0; rank < blocks.ranks(); ++rank) {
      for (int part = 0; part < parts; ++part) {
        const MeshShare share(blocks, rank, part, parts);
        for (const MeshShare::Overlap& out : share.in_block) {
          sent.push_back({rank, out.rank, part, out.first, out.count});
        }
        std::vector<std::int64_t> cells(share.count, -1);
        for (const MeshShare::Overlap& in : share.in_share) {
          received.push_back({in.rank, rank, part, in.first, in.count});
          share.for_each_row(in, [&](std::int64_t from, std::int64_t to, std::int64_t length) {
            for (std::int64_t i = 0; i < length; ++i) {
              cells.at(to + i) = grid.index(blocks.block(in.rank).cell(in.first + from + i));
            }
          });
        }
        CHECK(share.first == std::ssize(file));
        file.insert(file.end(), cells.begin(), cells.end());
      }
    }
    std::ranges::sort(sent);
    std::ranges::sort(received);
    std::vector<std::int64_t> in_order(grid.volume());
    std::iota(in_order.begin(), in_order.end(), 0);
    CHECK(sent == received);
    CHECK(file == in_order);
  }
}

}  // namespace godwit::test
