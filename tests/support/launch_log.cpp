// A Kokkos Tools library that writes a line for each launch, fence, copy and allocation to the file
// that GODWIT_LAUNCH_LOG names, with the process's number after it.
#include <impl/Kokkos_Profiling_C_Interface.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <string>

namespace {

void log_event(const char* event, const char* name) {
  static std::ofstream file(std::getenv("GODWIT_LAUNCH_LOG") + std::to_string(getpid()));
  file << event << '\t' << name << '\n';
}

}  // namespace

extern "C" {

void kokkosp_push_profile_region(const char* name) { log_event("phase", name); }
void kokkosp_begin_parallel_for(const char* name, std::uint32_t, std::uint64_t*) {
  log_event("launch", name);
}
void kokkosp_begin_parallel_scan(const char* name, std::uint32_t, std::uint64_t*) {
  log_event("launch", name);
}
void kokkosp_begin_parallel_reduce(const char* name, std::uint32_t, std::uint64_t*) {
  log_event("reduction", name);
}
void kokkosp_begin_fence(const char* name, std::uint32_t, std::uint64_t*) {
  log_event("fence", name);
}
void kokkosp_begin_deep_copy(Kokkos_Profiling_SpaceHandle, const char* to, const void*,
                             Kokkos_Profiling_SpaceHandle, const char*, const void*,
                             std::uint64_t) {
  log_event("copy", to);
}

void kokkosp_allocate_data(Kokkos_Profiling_SpaceHandle, const char* name, const void*,
                           std::uint64_t) {
  log_event("allocation", name);
}

/// Otherwise Kokkos would add a fence to every launch.
void kokkosp_request_tool_settings(std::uint32_t, Kokkos_Tools_ToolSettings* settings) {
  settings->requires_global_fencing = false;
}
}
