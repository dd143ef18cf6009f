#include "godwit/models/drift.hpp"
#include "godwit/models/flow/flow.hpp"
#include "godwit/models/plasma/plasma.hpp"
#include "godwit/models/prk/prk.hpp"

namespace godwit {

std::vector<ModelEntry> builtin_models() {
  return {
      {"drift", read_drift},
      {"flow", read_flow},
      {"prk", read_prk},
      {"plasma", read_plasma},
  };
}

}  // namespace godwit
