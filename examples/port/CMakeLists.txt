cmake_minimum_required(VERSION 4.4)
set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type")
project(port LANGUAGES C CXX)  # FindHDF5 needs C.
set(CMAKE_CXX_EXTENSIONS OFF)

option(PORT_FUSE "Let the compiler fuse a * b + c, which changes the digest" OFF)

find_package(godwit REQUIRED COMPONENTS comm)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(HDF5 REQUIRED COMPONENTS C)  # Serial or parallel.

# To offload the loops, add the compiler's flags for the device to CMAKE_CXX_FLAGS.
add_executable(port main.cpp)
target_link_libraries(port PRIVATE godwit::comm OpenMP::OpenMP_CXX HDF5::HDF5)
target_compile_options(port PRIVATE -ffp-contract=$<IF:$<BOOL:${PORT_FUSE}>,fast,off>)
