cmake_minimum_required(VERSION 4.4)
set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type")
project(library_drift LANGUAGES CXX)
set(CMAKE_CXX_EXTENSIONS OFF)

find_package(godwit REQUIRED COMPONENTS core)
add_executable(library_drift library_drift.cpp)
target_link_libraries(library_drift PRIVATE godwit::core)
