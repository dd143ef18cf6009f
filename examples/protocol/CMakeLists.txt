cmake_minimum_required(VERSION 4.4)
set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type")
project(protocol LANGUAGES CXX)
set(CMAKE_CXX_EXTENSIONS OFF)

find_package(godwit REQUIRED)
add_executable(godwit_alltoallv main.cpp alltoallv.cpp)
target_link_libraries(godwit_alltoallv PRIVATE godwit::godwit)
