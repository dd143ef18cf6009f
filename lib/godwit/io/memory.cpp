#include "godwit/io/memory.hpp"

#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <vector>

#include "godwit/comm/errors.hpp"
#include "godwit/device/backend.hpp"
#include "godwit/io/cgroup.hpp"

namespace godwit {
namespace {

/// Memory that some ranks of a node draw on together: the node's own, or a cgroup's allowance.
struct Pool {
  std::string cgroup;  // empty for the node's own
  double bytes;
  double demand;  // the sum over those ranks
};

/// Collective over a node. The pools that this rank draws on.
std::vector<Pool> memory_pools(const Communicator& node, double demand) {
  const auto physical = static_cast<double>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  std::vector<Pool> pools{{"", physical, node.sum(demand)}};

  const std::vector<CgroupLimit> limits = cgroup_memory_limits();
  const auto most = static_cast<int>(node.max(std::int64_t{std::ssize(limits)}));
  if (most == 0) return pools;
  std::vector<std::uint64_t> mine(most);  // No group has the id 0.
  std::transform(limits.begin(), limits.end(), mine.begin(),
                 [](const CgroupLimit& limit) { return limit.id; });
  std::vector<std::uint64_t> ids(mine.size() * node.size());
  std::vector<double> demands(node.size());
  MPI_Allgather(mine.data(), most, MPI_UINT64_T, ids.data(), most, MPI_UINT64_T, node.get());
  MPI_Allgather(&demand, 1, MPI_DOUBLE, demands.data(), 1, MPI_DOUBLE, node.get());
  for (const CgroupLimit& limit : limits) {
    pools.push_back({limit.folder, limit.bytes, 0});
    for (std::size_t k = 0; k < ids.size(); ++k) {
      if (ids[k] == limit.id) pools.back().demand += demands[k / most];
    }
  }
  return pools;
}

}  // namespace

void require_memory(const Communicator& comm, const std::string& cause, double bytes) {
  const std::vector<Pool> pools = memory_pools(comm.node(), bytes);
  comm.agree<InputError>([&] {
    for (const Pool& pool : pools) {
      if (pool.demand <= pool.bytes) continue;
      const std::string place = pool.cgroup.empty()
                                    ? fmt::format("on the node of rank {}, which has", comm.rank())
                                    : fmt::format("in the cgroup {} of rank {}, whose limit is",
                                                  pool.cgroup, comm.rank());
      throw InputError(fmt::format("{}: it cannot fit in memory: it needs {} {} {}", cause,
                                   format_bytes(pool.demand), place, format_bytes(pool.bytes)));
    }
  });
}

void require_device_memory(const Communicator& comm, const std::string& cause, double bytes) {
  const std::optional<DeviceMemory> memory = device_memory_bytes();
  if (!memory) {
    require_memory(comm, cause, bytes);
    return;
  }
  comm.agree<InputError>([&] {
    const auto total = static_cast<double>(memory->total);
    if (bytes <= total) return;
    throw InputError(fmt::format(
        "{}: it cannot fit in memory: it needs {} on the device of rank {}, which has {}", cause,
        format_bytes(bytes), comm.rank(), format_bytes(total)));
  });
}

UsableMemory usable_memory(const Communicator& comm) {
  const Communicator node = comm.node();
  const std::vector<Pool> pools = memory_pools(node, /*demand=*/1);
  const auto share = [](const Pool& pool) { return pool.bytes / pool.demand; };
  const Pool& tightest =
      *std::min_element(pools.begin(), pools.end(),
                        [&](const Pool& a, const Pool& b) { return share(a) < share(b); });
  return {node.sum(share(tightest)), node.max(tightest.cgroup.empty() ? 0.0 : 1.0) > 0};
}

std::int64_t peak_memory_bytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss * 1024;  // Linux counts it in KiB.
}

std::string format_bytes(double bytes) {
  constexpr std::array units{"B", "kB", "MB", "GB", "TB", "PB", "EB"};
  std::size_t unit = 0;
  for (; bytes >= 999.5 && unit + 1 < units.size(); ++unit) bytes /= 1000;
  return fmt::format("{:.3g} {}", bytes, units[unit]);
}

}  // namespace godwit
