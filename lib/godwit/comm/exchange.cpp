#include "godwit/comm/exchange.hpp"

#include <array>
#include <stdexcept>

#include "godwit/comm/nbx.hpp"

namespace godwit {
namespace {

struct Protocol {
  std::string_view name;
  std::unique_ptr<SparseExchange> (*make)(const Communicator&);
};

template <class Exchange>
std::unique_ptr<SparseExchange> make(const Communicator& comm) {
  return std::make_unique<Exchange>(comm);
}

constexpr std::array protocols{Protocol{"nbx", make<Nbx>}};

}  // namespace

std::vector<std::string> protocol_names() {
  std::vector<std::string> names;
  names.reserve(protocols.size());
  for (const Protocol& protocol : protocols) names.emplace_back(protocol.name);
  return names;
}

std::unique_ptr<SparseExchange> make_exchange(std::string_view protocol, const Communicator& comm) {
  for (const Protocol& known : protocols) {
    if (known.name == protocol) return known.make(comm);
  }
  throw std::invalid_argument("there is no protocol named " + std::string(protocol));
}

}  // namespace godwit
