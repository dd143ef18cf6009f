cmake_minimum_required(VERSION 4.4)
set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type")
project(exchange LANGUAGES CXX)
set(CMAKE_CXX_EXTENSIONS OFF)

find_package(godwit REQUIRED COMPONENTS comm)
add_executable(exchange exchange.cpp)
target_link_libraries(exchange PRIVATE godwit::comm)
