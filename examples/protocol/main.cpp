// The whole program, with Godwit's own models and one more protocol.
#include <godwit/main.hpp>

#include "alltoallv.hpp"

int main(int argc, char** argv) {
  return godwit::main(argc, argv, godwit::builtin_models(), added_protocols());
}
