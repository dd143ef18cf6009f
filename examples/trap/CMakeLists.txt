cmake_minimum_required(VERSION 4.4)
set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type")
project(trap LANGUAGES CXX)
set(CMAKE_CXX_EXTENSIONS OFF)

find_package(godwit REQUIRED)
add_executable(trap trap.cpp)
target_link_libraries(trap PRIVATE godwit::godwit)
