# The compiler flags, as lists. Each library uses them; only godwit::godwit passes them on, since a
# model outside it needs the same arithmetic.

# One digest everywhere needs every operation rounded by itself, so nothing may be fused. The other
# two flags change no result; without them a loop that compares or takes a root is not vectorised.
set(godwit_flags -ffp-contract=off -fno-trapping-math -fno-math-errno)
set(godwit_definitions)
set(godwit_link_flags)
if(CMAKE_CXX_COMPILER_ID STREQUAL "IntelLLVM")
  # Its default reorders arithmetic. This model still fuses, which the flag after it overrides.
  list(PREPEND godwit_flags -Wno-overriding-option -fp-model=precise)
endif()
if(CMAKE_CXX_COMPILER_ID MATCHES "Clang|IntelLLVM")
  list(APPEND godwit_flags -Wno-pass-failed)  # A loop that may be vectorised need not be.
endif()
if("CUDA" IN_LIST Kokkos_DEVICES AND NOT Kokkos_CXX_COMPILER_ID STREQUAL "Clang")
  # nvcc takes the host's vectors of long double for device code, and warns of them.
  set(godwit_device_flags --fmad=false "SHELL:-Xcudafe --diag_suppress=20208")
  # The headers' device functions index std::array and std::span. Without this flag nvcc only warns, and
  # drops such a kernel's work, so users of godwit::core get it too.
  set(godwit_header_flags --expt-relaxed-constexpr)
  list(APPEND godwit_definitions FMT_USE_CONSTEXPR=1)  # fmt 9 doubts that nvcc has it.
endif()
if("HIP" IN_LIST Kokkos_DEVICES)
  set(godwit_header_flags "SHELL:-include godwit/device/hip_prelude.hpp")
endif()
if(GODWIT_NATIVE)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    list(APPEND godwit_flags -march=native -mprefer-vector-width=512)
  else()
    list(APPEND godwit_flags -mcpu=native)
  endif()
endif()
if(GODWIT_SANITIZE)
  set(godwit_link_flags -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  list(APPEND godwit_flags ${godwit_link_flags})
  # These check every index of a span, and of a View.
  list(APPEND godwit_definitions _GLIBCXX_ASSERTIONS KOKKOS_ENABLE_DEBUG_BOUNDS_CHECK=)
endif()

# Godwit's own targets get these; a project that uses a library does not. Vectors wider than the
# processor's are only ever passed to inlined functions, so their calling convention does not matter.
add_library(godwit_warnings INTERFACE)
target_compile_options(godwit_warnings INTERFACE -Wall -Wextra -Wshadow -Wno-psabi
                       $<$<BOOL:${GODWIT_WERROR}>:-Werror>)
