cmake_minimum_required(VERSION 3.21)
project(godwit VERSION 0.1.0 DESCRIPTION "A particle-migration mini-app" LANGUAGES CXX)

option(GODWIT_NATIVE "Tune for the processor of the build machine" ON)
option(GODWIT_SANITIZE "Build with the address and undefined-behaviour sanitizers" OFF)
option(GODWIT_WERROR "Treat compiler warnings as errors" OFF)
option(GODWIT_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

include(cmake/dependencies.cmake)
find_path(RANDOM123_INCLUDE_DIR Random123/threefry.h REQUIRED)

# Godwit's own targets get these; a project that uses the library does not.
add_library(godwit_warnings INTERFACE)
target_compile_options(godwit_warnings INTERFACE -Wall -Wextra -Wshadow
                       $<$<BOOL:${GODWIT_WERROR}>:-Werror>)

add_subdirectory(lib)
add_subdirectory(app)
include(cmake/install.cmake)
if(GODWIT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
