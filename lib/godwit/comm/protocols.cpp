// The list of protocols. Everything else asks it, and so works with one that a program has added.
#include <deque>
#include <stdexcept>
#include <utility>

#include "godwit/comm/adjacent_exchange.hpp"
#include "godwit/comm/counting_exchanges.hpp"
#include "godwit/comm/errors.hpp"
#include "godwit/comm/hash.hpp"
#include "godwit/comm/nbx.hpp"
#include "godwit/comm/neighbor_exchange.hpp"
#include "godwit/comm/node_exchange.hpp"
#include "godwit/comm/staged_exchange.hpp"

namespace godwit {
namespace {

std::deque<Protocol>& known_protocols() {
  using enum Protocol::Memory;
  static std::deque<Protocol> protocols{
      {.name = "nbx", .make = Protocol::construct<Nbx>, .memory = device, .bounds_buffers = true},
      {"pcx", Protocol::construct<Pcx>, device},
      {"pex", Protocol::construct<Pex>, device},
      {"rma", Protocol::construct<Rma>, device},
      {"neighbor", Protocol::construct<NeighborExchange>, on_request},
      {"staged", Protocol::construct<StagedExchange>, host},
      {.name = "adjacent",
       .make = Protocol::construct<AdjacentExchange>,
       .needs_partners = true,
       .bounds_buffers = true},
      {.name = "node", .make = Protocol::construct<NodeExchange>, .uses_windows = true},
  };
  return protocols;
}

}  // namespace

void register_protocol(Protocol protocol) {
  const std::string& name = protocol.name;
  if (name.empty() || !protocol.make ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-") != std::string::npos) {
    throw std::invalid_argument(
        "a protocol needs a function that makes it, and a name of lower-case letters, digits, _ "
        "and -");
  }
  if (std::ranges::count(known_protocols(), name, &Protocol::name) > 0) {
    throw std::invalid_argument("there is already a protocol named " + name);
  }
  known_protocols().push_back(std::move(protocol));
}

const Protocol& find_protocol(std::string_view name) {
  const auto found = std::ranges::find(known_protocols(), name, &Protocol::name);
  if (found == known_protocols().end()) {
    throw InputError("there is no protocol named " + std::string(name));
  }
  return *found;
}

std::vector<std::string> protocol_names() {
  std::vector<std::string> names;
  for (const Protocol& protocol : known_protocols()) names.push_back(protocol.name);
  return names;
}

std::unique_ptr<SparseExchange> make_exchange(std::string_view protocol, const Communicator& comm,
                                              const ExchangeOptions& options) {
  std::uint64_t arguments = hash(options.fan_out, options.piece_bytes);
  for (const char letter : protocol) arguments = hash(arguments, letter);
  if (!comm.all_equal(arguments)) {
    throw InputError("the ranks differ in their protocols, or in the options for them");
  }
  if (options.fan_out < 2 || options.piece_bytes < 8 || options.piece_bytes > max_piece_bytes) {
    throw InputError("an exchange needs a fan-out of 2 or more, and pieces of 8 bytes to 1 GiB");
  }
  return find_protocol(protocol).make(comm, options);
}

}  // namespace godwit
