#include "godwit/run/hardware.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/utsname.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <map>
#include <set>
#include <sstream>
#include <utility>

namespace godwit {
namespace {

constexpr std::size_t most_device_groups = 8;
constexpr int most_rank_ranges = 4;

/// Linux gives no model name for most Arm processors, and then the architecture stands for it.
std::string processor_name() {
  std::ifstream cpuinfo("/proc/cpuinfo");
  for (std::string line; std::getline(cpuinfo, line);) {
    const std::size_t colon = line.find(": ");
    if ((line.starts_with("model name") || line.starts_with("cpu\t")) &&
        colon != std::string::npos) {
      return line.substr(colon + 2);
    }
  }
  utsname system{};
  uname(&system);
  return system.machine;
}

/// Writes ascending ranks as ranges, each with its stride if that is not 1.
std::string format_ranks(const std::vector<int>& ranks) {
  std::vector<std::string> ranges;
  std::size_t first = 0;
  while (first < ranks.size() && std::ssize(ranges) < most_rank_ranges) {
    const int stride = first + 1 < ranks.size() ? ranks[first + 1] - ranks[first] : 1;
    std::size_t last = first;
    while (last + 1 < ranks.size() && ranks[last + 1] - ranks[last] == stride) ++last;
    if (stride > 1 && last == first + 1) last = first;  // Two ranks make no pattern.
    std::string& range = ranges.emplace_back(std::to_string(ranks[first]));
    if (last > first) range += fmt::format("-{}", ranks[last]);
    if (last > first && stride > 1) range += fmt::format(" by {}", stride);
    first = last + 1;
  }
  return fmt::format("{}{}", fmt::join(ranges, ", "),
                     first < ranks.size() ? fmt::format(" and {} more", ranks.size() - first) : "");
}

/// The ranks that have each name and address of a device.
auto group_by_device(const std::vector<RankHardware>& ranks, bool by_address) {
  std::map<std::pair<std::string, std::string>, std::vector<int>> groups;
  for (int rank = 0; rank < std::ssize(ranks); ++rank) {
    const Device& device = ranks[rank].device;
    groups[{device.name, by_address ? device.address : ""}].push_back(rank);
  }
  return groups;
}

}  // namespace

Hardware::Hardware(const std::vector<RankHardware>& ranks) {
  std::set<int> node_numbers;
  std::set<std::string> processors;
  std::set<std::string> device_names;
  for (const RankHardware& rank : ranks) {
    node_numbers.insert(rank.node);
    processors.insert(rank.processor);
    device_names.insert(rank.device.name);
  }
  nodes = static_cast<int>(node_numbers.size());
  processor = fmt::format("{}", fmt::join(processors, "; "));
  device = fmt::format("{}", fmt::join(device_names, "; "));

  auto groups = group_by_device(ranks, true);
  if (groups.size() > most_device_groups) groups = group_by_device(ranks, false);
  for (const auto& [key, members] : groups) {
    std::map<std::pair<std::string, std::string>, int> users;  // of each device, by host and id
    for (const int rank : members) ++users[{ranks[rank].host, ranks[rank].device.id}];
    int most_users = 0;
    for (const auto& [host_and_id, count] : users) {
      most_users = std::max(most_users, count);
      if (host_and_id.second.empty()) continue;
      offloading_ranks += count;
      if (count > 1) sharing_ranks += count;
    }
    devices.push_back(
        {key.first, key.second, format_ranks(members), static_cast<int>(users.size()), most_users});
  }
}

std::string Hardware::text() const {
  std::string lines = fmt::format("  nodes     {}, with {}\n", nodes, processor);
  if (offloading_ranks == 0) return lines;
  int count = 0;
  int most_users = 0;
  std::string list;
  for (const DeviceGroup& group : devices) {
    count += group.count;
    most_users = std::max(most_users, group.ranks_per_device);
    list += fmt::format("            {} x {}{}{}: rank{} {}\n", group.count, group.name,
                        group.address.empty() ? "" : " at ", group.address,
                        group.count * group.ranks_per_device > 1 ? "s" : "", group.ranks);
  }
  const std::string sharing = fmt::format("SHARED by {} of the {} ranks, up to {} on one device",
                                          sharing_ranks, offloading_ranks, most_users);
  return lines + fmt::format("  devices   {}, {}\n{}", count,
                             sharing_ranks > 0 ? sharing : "one for each rank", list);
}

Hardware gather_hardware(const Communicator& comm) {
  const Device device = this_device();
  const auto node = comm.node().max<std::int64_t>(comm.rank());
  std::array<char, MPI_MAX_PROCESSOR_NAME> host{};
  int host_length = 0;
  MPI_Get_processor_name(host.data(), &host_length);
  std::string mine = fmt::format("{}\n{}\n{}\n{}\n{}\n{}\n", node, host.data(), processor_name(),
                                 device.name, device.address, device.id);
  const auto length = static_cast<int>(comm.max<std::int64_t>(std::ssize(mine)));
  mine.resize(length);
  std::vector<RankHardware> ranks(comm.rank() == 0 ? comm.size() : 0);
  std::string all(ranks.size() * length, '\0');
  MPI_Gather(mine.data(), length, MPI_CHAR, all.data(), length, MPI_CHAR, 0, comm.get());
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    std::istringstream lines(all.substr(rank * length, length));
    RankHardware& theirs = ranks[rank];
    (lines >> theirs.node).ignore();
    for (std::string* line : {&theirs.host, &theirs.processor, &theirs.device.name,
                              &theirs.device.address, &theirs.device.id}) {
      std::getline(lines, *line);
    }
  }
  return Hardware(ranks);
}

}  // namespace godwit
