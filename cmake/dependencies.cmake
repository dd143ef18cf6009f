# What the library needs, both to be built and to be used once it is installed.
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI 3.1 REQUIRED COMPONENTS CXX)
find_package(Kokkos REQUIRED)
if("trilinos_kokkoscore" IN_LIST Kokkos_LIBRARIES)
  # The target of Debian's Kokkos 3.4 names a folder of headers that does not exist.
  set_target_properties(Kokkos::kokkos PROPERTIES
                        INTERFACE_INCLUDE_DIRECTORIES "${Kokkos_INCLUDE_DIRS}")
endif()
enable_language(C)  # For FindHDF5.
set(HDF5_PREFER_PARALLEL ON)
find_package(HDF5 1.10.7 REQUIRED COMPONENTS C)
if(NOT HDF5_IS_PARALLEL)
  message(FATAL_ERROR "The HDF5 in ${HDF5_INCLUDE_DIRS} is serial; Godwit needs parallel HDF5.")
endif()
if(HDF5_VERSION VERSION_EQUAL 1.12.0)
  message(FATAL_ERROR "HDF5 1.12.0 lacks H5Pset_file_locking; use 1.10.7 or 1.12.1, or later.")
endif()
find_package(fmt REQUIRED)
find_package(yaml-cpp REQUIRED)
find_package(CLI11 REQUIRED)
