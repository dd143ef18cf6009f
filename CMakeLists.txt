cmake_minimum_required(VERSION 3.21)
project(godwit VERSION 0.1.0 DESCRIPTION "A particle-migration mini-app" LANGUAGES C CXX)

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

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI 3.1 REQUIRED COMPONENTS CXX)
find_package(Kokkos REQUIRED)
if("trilinos_kokkoscore" IN_LIST Kokkos_LIBRARIES)
  # The target of Debian's Kokkos 3.4 names a folder of headers that does not exist.
  set_target_properties(Kokkos::kokkos PROPERTIES
                        INTERFACE_INCLUDE_DIRECTORIES "${Kokkos_INCLUDE_DIRS}")
endif()
set(HDF5_PREFER_PARALLEL ON)
find_package(HDF5 1.10.7 REQUIRED COMPONENTS C)  # It is why C is among the languages.
if(NOT HDF5_IS_PARALLEL)
  message(FATAL_ERROR "The HDF5 in ${HDF5_INCLUDE_DIRS} is serial; Godwit needs parallel HDF5.")
endif()
find_package(fmt REQUIRED)
find_package(yaml-cpp REQUIRED)
find_package(CLI11 REQUIRED)
find_path(RANDOM123_INCLUDE_DIR Random123/threefry.h REQUIRED)

# Godwit's own targets get these; a project that uses the library does not.
add_library(godwit_warnings INTERFACE)
target_compile_options(godwit_warnings INTERFACE -Wall -Wextra -Wshadow
                       $<$<BOOL:${GODWIT_WERROR}>:-Werror>)

add_subdirectory(lib)
add_subdirectory(app)
if(GODWIT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
