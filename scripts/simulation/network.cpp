// How long a message takes. SimGrid's own model shares links among flows by solving for all of them
// whenever one starts or ends, which is too slow for 100,000 flows. Here each link is a queue.
#include <algorithm>
#include <cmath>
#include <simgrid/kernel/Timer.hpp>
#include <simgrid/kernel/resource/NetworkModelIntf.hpp>
#include <simgrid/s4u/Engine.hpp>
#include <simgrid/s4u/Host.hpp>
#include <simgrid/s4u/NetZone.hpp>
#include <string>
#include <unordered_map>
#include <vector>

#include "machine.hpp"

namespace simulation {
namespace {

constexpr double link_bytes_per_second = 12.5e9;
constexpr double hop_seconds = 250e-9;
constexpr int switch_fan_in = 16;
constexpr double packet_bytes = 4096;
constexpr double header_bytes = 64;  // of a packet

constexpr double within_node_seconds = 200e-9;
constexpr double eager_bytes = 4096;
constexpr double long_copy_seconds = 3.5e-6;  // a handshake and a system call, past `eager_bytes`

constexpr double route_seconds = 1e-9;      // as in platform.xml
constexpr double precision_seconds = 1e-8;  // of SimGrid's clock, as in scripts/simulate

/// Something that serves one message at a time.
struct Queue {
  /// Returns when the message has been served.
  double join(double now, double seconds) { return free_at = std::max(free_at, now) + seconds; }
  double free_at = 0;
};

/// One direction of a node's link. A network card interleaves the packets of its ranks, so a
/// message of one packet does not wait for the longer ones, though it delays those that follow.
struct Link {
  double carry(double now, double bytes) {
    const double packets = std::ceil(bytes / packet_bytes);
    const double seconds = (bytes + packets * header_bytes) / link_bytes_per_second;
    const double after_all = all.join(now, seconds);
    return packets > 1 ? after_all : single_packets.join(now, seconds);
  }
  Queue all;
  Queue single_packets;
};

std::unordered_map<const simgrid::s4u::Host*, int> rank_of;
std::vector<Link> outward;  // by node
std::vector<Link> inward;
std::vector<Queue> copying;  // by rank: within a node, the receiver copies

}  // namespace

double transfer(int from, int to, double bytes) {
  ++transfers;
  const double now = simgrid::s4u::Engine::get_clock();
  int source = from / ranks_per_node;
  int target = to / ranks_per_node;
  if (source == target) {
    const double start = bytes > eager_bytes && from != to ? long_copy_seconds : 0;
    return copying[to].join(now, start + bytes / copied_bytes_per_second) + within_node_seconds;
  }
  double time = std::max(outward[source].carry(now, bytes), inward[target].carry(now, bytes));
  // Up a fat tree to the lowest switch that the nodes share, and down again.
  for (; source != target; source /= switch_fan_in, target /= switch_fan_in) {
    time += 2 * hop_seconds;
  }
  return time;
}

void start_network(int ranks) {
  using simgrid::s4u::Engine;
  using simgrid::s4u::Host;
  for (int rank = 0; rank < ranks; ++rank) {
    rank_of[Host::by_name("rank" + std::to_string(rank))] = rank;
  }
  outward.resize(ranks);
  inward.resize(ranks);
  copying.resize(ranks);
  // SimGrid calls this as a send meets its receive, and multiplies the route's latency by it.
  Engine::get_instance()->get_netzone_root()->get_network_model()->set_lat_factor_cb(
      [](double bytes, const Host* source, const Host* target, const auto&, const auto&) {
        const int from = rank_of.at(source);
        const int to = rank_of.at(target);
        const double end = transfer(from, to, bytes);
        simgrid::kernel::timer::Timer::set(end + 2 * precision_seconds, [from, to] {
          notify(from);
          notify(to);
        });
        return (end - Engine::get_clock()) / route_seconds;
      });
}

}  // namespace simulation
