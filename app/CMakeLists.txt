# The command line is part of the library, so that a program with a model of its own has it too.
target_sources(godwit PRIVATE session.cpp commands.cpp bench.cpp bench_exchange.cpp
                              bench_migrate.cpp bench_pattern.cpp bench_traffic_file.cpp)
target_include_directories(godwit PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
target_link_libraries(godwit PRIVATE CLI11::CLI11)

# Compiles all three libraries once more into a target, which may then have other flags. Many files are
# compiled as one, which takes fewer passes over Kokkos's headers.
function(godwit_compile_all_into target)
  foreach(library godwit_comm godwit_core godwit)
    get_target_property(sources ${library} SOURCES)
    target_sources(${target} PRIVATE ${sources})
  endforeach()
  foreach(property INCLUDE_DIRECTORIES COMPILE_DEFINITIONS COMPILE_OPTIONS LINK_OPTIONS LINK_LIBRARIES)
    get_target_property(values godwit ${property})
    if(values)
      list(REMOVE_ITEM values godwit_core)
      set_property(TARGET ${target} APPEND PROPERTY ${property} ${values})
    endif()
  endforeach()
  target_link_libraries(${target} PRIVATE MPI::MPI_CXX Kokkos::kokkos)
  target_compile_options(${target} PRIVATE ${godwit_header_flags})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 24)
  add_dependencies(${target} godwit_build_info)
endfunction()

add_executable(godwit_app main.cpp)
if(GODWIT_X86_LEVELS)
  # The program is then a shared library in three builds. The loader of glibc 2.33 or later takes the
  # best that the processor can run, from the subfolders of glibc-hwcaps/.
  foreach(level x86-64 x86-64-v3 x86-64-v4)
    set(folder lib/godwit)
    if(NOT level STREQUAL "x86-64")
      string(APPEND folder /glibc-hwcaps/${level})
    endif()
    add_library(godwit_${level} SHARED)
    godwit_compile_all_into(godwit_${level})
    target_compile_options(godwit_${level} PRIVATE -march=${level} -mprefer-vector-width=512
                           -fno-semantic-interposition -fvisibility-inlines-hidden)
    target_compile_definitions(godwit_${level} PRIVATE "GODWIT_LEVEL=\" -march=${level}\"")
    set_target_properties(godwit_${level} PROPERTIES OUTPUT_NAME godwit_program INSTALL_RPATH_USE_LINK_PATH ON
                                                     LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
    install(TARGETS godwit_${level} LIBRARY DESTINATION ${folder})
    add_dependencies(godwit_app godwit_${level})
  endforeach()
  target_link_libraries(godwit_app PRIVATE godwit_x86-64)
  set_target_properties(godwit_app PROPERTIES INSTALL_RPATH "$ORIGIN/../lib/godwit")
endif()
# The shared library comes first, so the linker then takes nothing from this one.
target_link_libraries(godwit_app PRIVATE godwit::godwit godwit_warnings)
set_target_properties(godwit_app PROPERTIES OUTPUT_NAME godwit
                                            RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
                                            INSTALL_RPATH_USE_LINK_PATH ON)
