# The compiler and the C++ standard. CUDA is the exception to both: nvcc 13.0 stops at C++20, and refuses
# GCC 16 as its host compiler. It compiles every source, so the sources keep to what both standards have.
if("CUDA" IN_LIST Kokkos_DEVICES)
  set(godwit_standard 20)
elseif(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "${CMAKE_CXX_COMPILER} is GCC ${CMAKE_CXX_COMPILER_VERSION}; Godwit needs GCC 16 or later.")
else()
  set(godwit_standard 23)
endif()
if(NOT DEFINED CMAKE_CXX_STANDARD)
  set(CMAKE_CXX_STANDARD ${godwit_standard})
endif()
set(CMAKE_CXX_STANDARD_REQUIRED ON)
