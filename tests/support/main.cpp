#define CATCH_CONFIG_RUNNER
#include <mpi.h>

#include <Kokkos_Core.hpp>

#include "catch.hpp"

// NOLINTNEXTLINE(bugprone-exception-escape): an exception ends the tests, as it should.
int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int failed = 0;
  {
    const Kokkos::ScopeGuard kokkos(argc, argv);
    // Every rank must run the same tests in the same order.
    std::vector<const char*> arguments(argv, argv + argc);
    arguments.insert(arguments.end(), {"--order", "decl", "--warn", "NoAssertions"});
    Catch::Session session;
    failed = session.run(static_cast<int>(arguments.size()), arguments.data());
    if (failed == 0 && Catch::filterTests(Catch::getAllTestCasesSorted(session.config()),
                                          session.config().testSpec(), session.config())
                           .empty()) {
      failed = 1;
    }
  }
  MPI_Finalize();
  return failed == 0 ? 0 : 1;
}
