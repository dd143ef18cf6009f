#include "godwit/main.hpp"

int main(int argc, char** argv) { return godwit::main(argc, argv, godwit::builtin_models()); }
