#include "godwit/comm/exchange.hpp"

#include <array>
#include <stdexcept>

#include "godwit/comm/counting_exchanges.hpp"
#include "godwit/comm/nbx.hpp"
#include "godwit/comm/neighbor_exchange.hpp"
#include "godwit/comm/staged_exchange.hpp"

namespace godwit {
namespace {

struct Protocol {
  std::string_view name;
  std::unique_ptr<SparseExchange> (*make)(const Communicator&, const ExchangeOptions&);
};

template <class Exchange>
std::unique_ptr<SparseExchange> make(const Communicator& comm, const ExchangeOptions& options) {
  return std::make_unique<Exchange>(comm, options);
}

constexpr std::array protocols{
    Protocol{"nbx", make<Nbx>},
    Protocol{"pcx", make<Pcx>},
    Protocol{"pex", make<Pex>},
    Protocol{"rma", make<Rma>},
    Protocol{"neighbor", make<NeighborExchange>},
    Protocol{"staged", make<StagedExchange>},
};

}  // namespace

std::vector<std::string> protocol_names() {
  std::vector<std::string> names;
  names.reserve(protocols.size());
  for (const Protocol& protocol : protocols) names.emplace_back(protocol.name);
  return names;
}

std::unique_ptr<SparseExchange> make_exchange(std::string_view protocol, const Communicator& comm,
                                              const ExchangeOptions& options) {
  for (const Protocol& known : protocols) {
    if (known.name == protocol) return known.make(comm, options);
  }
  throw std::invalid_argument("there is no protocol named " + std::string(protocol));
}

}  // namespace godwit
