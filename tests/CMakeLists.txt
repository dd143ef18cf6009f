find_package(Catch2 REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/(access_log|faults|fuzz|launch_log).cpp$")
add_executable(godwit_tests ${sources})
set_source_files_properties(support/main.cpp support/spy.cpp
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_target_properties(godwit_tests PROPERTIES UNITY_BUILD ON)  # Fewer passes over Kokkos's headers.
target_include_directories(godwit_tests PRIVATE support)
target_link_libraries(godwit_tests PRIVATE godwit::godwit Catch2::Catch2 godwit_warnings)
target_compile_definitions(godwit_tests PRIVATE GODWIT_CONFIGS="${PROJECT_SOURCE_DIR}/configs")
add_library(godwit_faults MODULE support/faults.cpp)
target_link_libraries(godwit_faults PRIVATE ${CMAKE_DL_LIBS} MPI::MPI_CXX godwit_warnings)
add_library(godwit_access_log MODULE support/access_log.cpp)
target_link_libraries(godwit_access_log PRIVATE ${CMAKE_DL_LIBS} MPI::MPI_CXX godwit_warnings)

add_library(godwit_launch_log MODULE support/launch_log.cpp)
target_link_libraries(godwit_launch_log PRIVATE godwit_warnings)
target_include_directories(godwit_launch_log SYSTEM PRIVATE
                           $<TARGET_PROPERTY:Kokkos::kokkos,INTERFACE_INCLUDE_DIRECTORIES>)

# The program once more, with the kernels and the transport that it has on a GPU.
if(GODWIT_GPU_SHAPES OR Kokkos_DEVICES MATCHES "CUDA|HIP|SYCL")
  add_executable(godwit_gpu_shapes ALIAS godwit_app)
else()
  add_executable(godwit_gpu_shapes ../app/main.cpp)
  godwit_compile_all_into(godwit_gpu_shapes)
  target_compile_definitions(godwit_gpu_shapes PRIVATE GODWIT_GPU_SHAPES=)
endif()

# Open MPI 4 and 5 need these to run more ranks than there are cores. MPI libraries keep memory
# until exit, which is no leak of Godwit's.
set(environment
  OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
  OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_hwloc_base_binding_policy=none
  OMP_PROC_BIND=false OMP_WAIT_POLICY=passive
  ASAN_OPTIONS=detect_leaks=0:verify_asan_link_order=0:allocator_may_return_null=1)

# A device's driver may compile the kernels in every process, and the sanitizers slow them.
set(patience 1)
if(GODWIT_SANITIZE OR Kokkos_DEVICES MATCHES "CUDA|HIP|SYCL")
  set(patience 5)
endif()
math(EXPR short_timeout "300 * ${patience}")
math(EXPR long_timeout "900 * ${patience}")

# Gives a test its time limit, the current `environment`, and its own folder for Open MPI's session
# files. In a shared folder, a job that ends may remove what another job is creating.
function(godwit_configure_test name timeout)
  set(sessions ${CMAKE_CURRENT_BINARY_DIR}/mpi_sessions/${name})
  file(MAKE_DIRECTORY ${sessions})
  set_tests_properties(${name} PROPERTIES TIMEOUT ${timeout}
                       ENVIRONMENT "${environment};OMPI_MCA_orte_tmpdir_base=${sessions}")
endfunction()

# Runs the Catch2 tests with a tag on each of some numbers of ranks.
function(godwit_add_tests tag)
  foreach(ranks IN LISTS ARGN)
    add_test(NAME ${tag}.${ranks}
             COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} ${MPIEXEC_PREFLAGS}
                     $<TARGET_FILE:godwit_tests> "[${tag}]")
    godwit_configure_test(${tag}.${ranks} ${short_timeout})
  endforeach()
endfunction()

godwit_add_tests(serial 1)
godwit_add_tests(comm 1 2 3 4 5 6 7 8 9)
godwit_add_tests(many 64)
godwit_add_tests(balance 2 4 5 7 8)
godwit_add_tests(grid 1 2 3 4 8)
godwit_add_tests(particles 1 2 3 8)
# Unlike Open MPI's shared memory, a network leaves receives unfinished while others begin.
godwit_add_tests(tcp 3)
set_property(TEST tcp.3 APPEND PROPERTY ENVIRONMENT OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp
             OMPI_MCA_btl_tcp_if_include=lo OMPI_MCA_btl_tcp_eager_limit=4096)
godwit_add_tests(io 1 3)
godwit_add_tests(models 1 3)
godwit_add_tests(plasma 1 4)
godwit_add_tests(run 1 2 4)
godwit_add_tests(random 9)
set_tests_properties(random.9 PROPERTIES TIMEOUT ${long_timeout})  # GODWIT_CASES may ask for many.
godwit_add_tests(soak 2)
set_tests_properties(soak.2 PROPERTIES RUN_SERIAL ON)  # Other tests would slow it twenty times.

# The tests of the program itself. The first pytest on the PATH may not see the system's PyYAML.
find_program(GODWIT_PYTEST NAMES pytest-3 pytest REQUIRED)
file(GLOB program_tests CONFIGURE_DEPENDS program/test_*.py)
list(APPEND environment PYTHONDONTWRITEBYTECODE=1 GODWIT=$<TARGET_FILE:godwit_app>
  GODWIT_GPU_SHAPES=$<TARGET_FILE:godwit_gpu_shapes>
  GODWIT_TOOL=$<TARGET_FILE:godwit_launch_log>
  GODWIT_FAULTS=$<TARGET_FILE:godwit_faults> GODWIT_SANITIZED=$<BOOL:${GODWIT_SANITIZE}>
  MPIEXEC=${MPIEXEC_EXECUTABLE} CMAKE=${CMAKE_COMMAND} CXX=${CMAKE_CXX_COMPILER})
foreach(file IN LISTS program_tests)
  get_filename_component(name ${file} NAME_WE)
  string(REPLACE "test_" "program." name ${name})
  set(only_on_request "")
  if(name STREQUAL "program.slurm")  # It takes minutes; scripts/test --slurm asks for it.
    set(only_on_request CONFIGURATIONS slurm)
  endif()
  add_test(NAME ${name} ${only_on_request}
           COMMAND ${GODWIT_PYTEST} -q -ra -p no:cacheprovider ${file})
  godwit_configure_test(${name} ${long_timeout})
endforeach()
# pytest exits with 0 when it skips every test, which CTest would report as a pass.
set_tests_properties(program.nodes PROPERTIES SKIP_REGULAR_EXPRESSION "\n[0-9]+ skipped in ")

# Tests build the examples from an installation. This lets the linter and editors see them.
add_executable(example_trap EXCLUDE_FROM_ALL ../examples/trap/trap.cpp)
target_link_libraries(example_trap PRIVATE godwit::godwit godwit_warnings)
add_executable(example_library EXCLUDE_FROM_ALL ../examples/library/library_drift.cpp)
target_link_libraries(example_library PRIVATE godwit::core godwit_warnings)
add_executable(example_exchange EXCLUDE_FROM_ALL ../examples/exchange/exchange.cpp)
target_link_libraries(example_exchange PRIVATE godwit::comm godwit_warnings)
add_executable(example_protocol EXCLUDE_FROM_ALL ../examples/protocol/main.cpp
               ../examples/protocol/alltoallv.cpp)
target_link_libraries(example_protocol PRIVATE godwit::godwit godwit_warnings)
find_package(OpenMP COMPONENTS CXX)
add_executable(example_port EXCLUDE_FROM_ALL ../examples/port/main.cpp)
target_link_libraries(example_port PRIVATE godwit::comm HDF5::HDF5 godwit_warnings
                      $<TARGET_NAME_IF_EXISTS:OpenMP::OpenMP_CXX>)

# For Clang, with -fsanitize=fuzzer-no-link among CMAKE_CXX_FLAGS.
add_executable(godwit_fuzz EXCLUDE_FROM_ALL fuzz/fuzz.cpp)
target_link_libraries(godwit_fuzz PRIVATE godwit::godwit godwit_warnings -fsanitize=fuzzer)
