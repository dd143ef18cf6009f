# Writes godwit_build.hpp, and leaves it untouched if nothing in it has changed.
cmake_minimum_required(VERSION 4.4)
execute_process(COMMAND git --git-dir=.git describe --always --dirty --abbrev=12
                WORKING_DIRECTORY "${SOURCE_DIR}" OUTPUT_VARIABLE COMMIT
                OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT COMMIT)
  set(COMMIT "unknown commit")
endif()
file(CONFIGURE OUTPUT godwit_build.hpp ESCAPE_QUOTES CONTENT [[
#define GODWIT_VERSION "@VERSION@"
#define GODWIT_COMMIT "@COMMIT@"
#define GODWIT_COMPILER "@COMPILER@"
#define GODWIT_FLAGS "@FLAGS@"
]])
