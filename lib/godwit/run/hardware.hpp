// The nodes and devices that a job's ranks run on, for the banner and the report.
#pragma once

#include <string>
#include <vector>

#include "godwit/comm/communicator.hpp"
#include "godwit/device/backend.hpp"

namespace godwit {

/// What one rank runs on.
struct RankHardware {
  int node = 0;           // any number that only the ranks of one node share
  std::string host;       // its name, which also holds if MPI is told to share no memory
  std::string processor;  // the CPU's model name
  Device device;
};

/// Devices of one name, and at one address on their nodes unless the addresses are too many.
struct DeviceGroup {
  std::string name;
  std::string address;
  std::string ranks;         // such as "0-3, 8" or "1-9997 by 4"; a long list is cut short
  int count = 0;             // of distinct devices; a node's CPUs count as one
  int ranks_per_device = 0;  // the most that share one
};

/// A summary that stays short however many ranks there are.
struct Hardware {
  Hardware() = default;
  explicit Hardware(const std::vector<RankHardware>& ranks);

  /// The banner's lines on the nodes and, unless kernels run on the host, on the devices.
  std::string text() const;

  int nodes = 0;
  std::string processor;  // several are joined by "; "
  std::string device;     // likewise
  std::vector<DeviceGroup> devices;
  int offloading_ranks = 0;  // those whose device is not the host
  int sharing_ranks = 0;     // those of them whose device another rank has too
};

/// Collective. The summary on the first rank, and an empty one elsewhere. Kokkos must be running.
Hardware gather_hardware(const Communicator& comm);

}  // namespace godwit
