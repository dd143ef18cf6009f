#include "godwit/models/drift.hpp"
#include "godwit/models/flow/flow.hpp"

namespace godwit {

std::vector<ModelEntry> builtin_models() {
  return {
      {"drift", read_drift},
      {"flow", read_flow},
  };
}

}  // namespace godwit
