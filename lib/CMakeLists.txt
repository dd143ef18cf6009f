# Makes the library godwit::NAME from the sources in some folders.
function(godwit_add_library target name)
  list(TRANSFORM ARGN REPLACE "(.+)" "godwit/\\1/*.cpp")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${ARGN})
  add_library(${target} STATIC ${sources})
  add_library(godwit::${name} ALIAS ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
  target_link_libraries(${target} PRIVATE $<BUILD_INTERFACE:godwit_warnings>)
  target_link_options(${target} PUBLIC ${godwit_link_flags})
endfunction()

godwit_add_library(godwit_comm comm comm)
target_link_libraries(godwit_comm PUBLIC MPI::MPI_CXX)
target_compile_options(godwit_comm PRIVATE ${godwit_flags})
target_compile_definitions(godwit_comm PRIVATE ${godwit_definitions})
if(GODWIT_LAYER STREQUAL "comm")
  return()
endif()

godwit_add_library(godwit_core core device domain grid particles)
target_link_libraries(godwit_core PUBLIC godwit_comm Kokkos::kokkos)
target_compile_options(godwit_core PRIVATE ${godwit_flags} ${godwit_device_flags}
                                   PUBLIC ${godwit_header_flags})
target_compile_definitions(godwit_core PRIVATE ${godwit_definitions}
                                       PUBLIC $<$<BOOL:${GODWIT_GPU_SHAPES}>:GODWIT_GPU_SHAPES=>)
if(GODWIT_LAYER STREQUAL "core")
  return()
endif()

find_path(RANDOM123_INCLUDE_DIR Random123/threefry.h REQUIRED)
find_path(XSIMD_INCLUDE_DIR xsimd/xsimd.hpp REQUIRED)  # Debian 12's CMake package cannot be linked.
godwit_add_library(godwit godwit io config models run)
target_include_directories(godwit PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(godwit SYSTEM PUBLIC ${RANDOM123_INCLUDE_DIR} ${XSIMD_INCLUDE_DIR})
target_link_libraries(godwit
  PUBLIC godwit_core HDF5::HDF5 fmt::fmt
  # yaml-cpp's target has a namespace from version 0.8 on.
  PRIVATE $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp>)
target_compile_options(godwit PUBLIC ${godwit_flags} ${godwit_device_flags})
target_compile_definitions(godwit PUBLIC ${godwit_definitions})

# What --version and the report say about the build. The commit is looked up on every build.
string(TOUPPER "${CMAKE_BUILD_TYPE}" type)
string(JOIN " " all_flags ${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_${type}} ${godwit_flags} ${godwit_device_flags})
string(REPLACE "SHELL:" "" all_flags "${all_flags}")
add_custom_target(godwit_build_info
  COMMAND ${CMAKE_COMMAND} "-DSOURCE_DIR=${PROJECT_SOURCE_DIR}" "-DVERSION=${PROJECT_VERSION}"
          "-DCOMPILER=${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}" "-DFLAGS=${all_flags}"
          -P ${CMAKE_CURRENT_SOURCE_DIR}/build_info.cmake
  BYPRODUCTS godwit_build.hpp
  VERBATIM)
add_dependencies(godwit godwit_build_info)
