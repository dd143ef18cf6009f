file(GLOB_RECURSE sources CONFIGURE_DEPENDS godwit/*.cpp)
add_library(godwit STATIC ${sources})
add_library(godwit::godwit ALIAS godwit)
target_compile_features(godwit PUBLIC cxx_std_20)
target_include_directories(godwit PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>
                                  PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(godwit SYSTEM PUBLIC ${RANDOM123_INCLUDE_DIR})
target_link_libraries(godwit
  PUBLIC Kokkos::kokkos MPI::MPI_CXX HDF5::HDF5 fmt::fmt
  # yaml-cpp's target has a namespace from version 0.8 on.
  PRIVATE $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp>
          $<BUILD_INTERFACE:godwit_warnings>)

# One digest everywhere needs every operation rounded by itself, so nothing may be fused. The other
# two flags change no result; without them a loop that compares or takes a root is not vectorised.
set(flags -ffp-contract=off -fno-trapping-math -fno-math-errno)
if(CMAKE_CXX_COMPILER_ID STREQUAL "IntelLLVM")
  list(PREPEND flags -fp-model=precise)  # Its default reorders arithmetic.
endif()
if(CMAKE_CXX_COMPILER_ID MATCHES "Clang|IntelLLVM")
  list(APPEND flags -Wno-pass-failed)  # A loop that may be vectorised need not be.
endif()
if("CUDA" IN_LIST Kokkos_DEVICES AND NOT Kokkos_CXX_COMPILER_ID STREQUAL "Clang")
  # Kernels call constexpr functions, such as those of std::span and std::array.
  list(APPEND flags --fmad=false --expt-relaxed-constexpr)
  target_compile_definitions(godwit PUBLIC FMT_USE_CONSTEXPR=1)  # fmt 9 doubts that nvcc has it.
endif()
if(GODWIT_NATIVE)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    list(APPEND flags -march=native -mprefer-vector-width=512)
  else()
    list(APPEND flags -mcpu=native)
  endif()
endif()
if(GODWIT_SANITIZE)
  set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  list(APPEND flags ${sanitizers})
  target_link_options(godwit PUBLIC ${sanitizers})
  # These check every index of a span, and of a View.
  target_compile_definitions(godwit PUBLIC _GLIBCXX_ASSERTIONS KOKKOS_ENABLE_DEBUG_BOUNDS_CHECK=)
endif()
target_compile_options(godwit PUBLIC ${flags})

# What --version and the report say about the build. The commit is looked up on every build.
string(TOUPPER "${CMAKE_BUILD_TYPE}" type)
string(JOIN " " all_flags ${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_${type}} ${flags})
add_custom_target(godwit_build_info
  COMMAND ${CMAKE_COMMAND} "-DSOURCE_DIR=${PROJECT_SOURCE_DIR}" "-DVERSION=${PROJECT_VERSION}"
          "-DCOMPILER=${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}" "-DFLAGS=${all_flags}"
          -P ${CMAKE_CURRENT_SOURCE_DIR}/build_info.cmake
  BYPRODUCTS godwit_build.hpp
  VERBATIM)
add_dependencies(godwit godwit_build_info)
