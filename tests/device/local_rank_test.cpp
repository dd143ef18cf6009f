#include "godwit/device/local_rank.hpp"

#include <cstdlib>

#include "support.hpp"

namespace godwit::test {
namespace {

/// Sets a variable of the environment, or unsets it, until the end of the scope.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const char* value) : name_(name) {
    if (const char* before = std::getenv(name)) before_ = before;
    assign(value);
  }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable() { assign(before_ ? before_->c_str() : nullptr); }

 private:
  void assign(const char* value) const {
    if (value == nullptr) {
      unsetenv(name_);
    } else {
      setenv(name_, value, 1);
    }
  }

  const char* name_;
  std::optional<std::string> before_;
};

std::string local_rank_in_environment() {
  const char* value = std::getenv("OMPI_COMM_WORLD_LOCAL_RANK");
  return value == nullptr ? "unset" : value;
}

std::string local_rank_for_kokkos() {
  const ScopedLocalRank scope(world());
  return local_rank_in_environment();
}

}  // namespace

TEST_CASE("Kokkos is told the local rank, whatever the launcher has set", "[run]") {
  const std::string expected = std::to_string(world().node().rank());
  const ScopedVariable same_gpus("CUDA_VISIBLE_DEVICES", "0,1,2,3");
  for (const char* launchers : {static_cast<const char*>(nullptr), "77"}) {
    const ScopedVariable variable("OMPI_COMM_WORLD_LOCAL_RANK", launchers);
    CHECK(local_rank_for_kokkos() == expected);
    CHECK(local_rank_in_environment() == (launchers == nullptr ? "unset" : launchers));
  }
}

TEST_CASE("only ranks that see the same GPUs take turns", "[run]") {
  const int rank = world().node().rank();
  for (const char* name : {"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK"}) {
    const ScopedVariable pairs(name, rank % 2 == 0 ? "0,1" : "2,3");
    CHECK(local_rank_for_kokkos() == std::to_string(rank / 2));
    const ScopedVariable one_each(name, std::to_string(rank).c_str());
    CHECK(local_rank_for_kokkos() == "0");
  }
}

}  // namespace godwit::test
