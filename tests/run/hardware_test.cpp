#include "godwit/run/hardware.hpp"

#include "support.hpp"

namespace godwit::test {
namespace {

RankHardware rank_with_gpu(int node, int gpu, const std::string& name = "H100") {
  const std::string address = "0000:0" + std::to_string(gpu) + ":00";
  return {node, "host" + std::to_string(node), "EPYC", {name, address, address}};
}

}  // namespace

TEST_CASE("the devices of 10,000 ranks take a few lines", "[serial]") {
  std::vector<RankHardware> ranks(10'000);
  for (int rank = 0; rank < 10'000; ++rank) ranks[rank] = rank_with_gpu(rank / 4, rank % 4);
  CHECK(Hardware(ranks).text() ==
        "  nodes     2500, with EPYC\n"
        "  devices   10000, one for each rank\n"
        "            2500 x H100 at 0000:00:00: ranks 0-9996 by 4\n"
        "            2500 x H100 at 0000:01:00: ranks 1-9997 by 4\n"
        "            2500 x H100 at 0000:02:00: ranks 2-9998 by 4\n"
        "            2500 x H100 at 0000:03:00: ranks 3-9999 by 4\n");

  // Virtual machines may have other addresses on every node.
  for (int rank = 0; rank < 10'000; ++rank) {
    ranks[rank] = rank_with_gpu(rank / 4, rank, rank % 1000 < 8 ? "A100" : "H100");
  }
  CHECK(Hardware(ranks).device == "A100; H100");
  CHECK(Hardware(ranks).text() ==
        "  nodes     2500, with EPYC\n"
        "  devices   10000, one for each rank\n"
        "            80 x A100: ranks 0-7, 1000-1007, 2000-2007, 3000-3007 and 48 more\n"
        "            9920 x H100: ranks 8-999, 1008-1999, 2008-2999, 3008-3999 and 5952 more\n");
}

TEST_CASE("ranks that share a device are said to", "[serial]") {
  std::vector ranks{rank_with_gpu(0, 0), rank_with_gpu(0, 1), rank_with_gpu(0, 0),
                    rank_with_gpu(1, 0)};
  CHECK(Hardware(ranks).text() ==
        "  nodes     2, with EPYC\n"
        "  devices   3, SHARED by 2 of the 4 ranks, up to 2 on one device\n"
        "            2 x H100 at 0000:00:00: ranks 0, 2-3\n"
        "            1 x H100 at 0000:01:00: rank 1\n");
  ranks[2].node = 2;  // MPI may be told to treat each rank as a node.
  CHECK(Hardware(ranks).sharing_ranks == 2);
  ranks[2].device.id += "-another part of a partitioned GPU";
  CHECK(Hardware(ranks).sharing_ranks == 0);
}

TEST_CASE("ranks on a CPU share no device", "[serial]") {
  const Device cpu{"CPU, 1 thread a rank", {}, {}};
  const Hardware hardware({{0, "a", "Xeon", cpu}, {0, "a", "Xeon", cpu}, {2, "b", "EPYC", cpu}});
  CHECK(hardware.text() == "  nodes     2, with EPYC; Xeon\n");
}

TEST_CASE("the first rank learns the hardware of all", "[run]") {
  const Communicator comm = world();
  const Hardware hardware = gather_hardware(comm);
  const auto nodes = comm.sum<std::int64_t>(comm.node().rank() == 0 ? 1 : 0);
  CHECK(hardware.nodes == (comm.rank() == 0 ? nodes : 0));
  CHECK(device_memory_bytes().has_value() == on_gpu);
  if (comm.rank() != 0) return;
  CHECK(contains(hardware.device, this_device().name));
  CHECK(!hardware.processor.empty());
  CHECK(hardware.offloading_ranks == (on_gpu ? comm.size() : 0));
  if (!on_gpu) {
    CHECK(hardware.devices.at(0).ranks ==
          (comm.size() == 1 ? "0" : "0-" + std::to_string(comm.size() - 1)));
  }
}

}  // namespace godwit::test
