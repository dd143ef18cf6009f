#include "godwit/device/buffer.hpp"

#include <fmt/core.h>
#include <sys/mman.h>

#include <memory>
#include <stdexcept>

namespace godwit {

void advise_huge_pages(std::span<std::byte> memory) {
  constexpr std::size_t huge_page = std::size_t{2} << 20;
  void* start = memory.data();
  std::size_t bytes = memory.size();
  if (std::align(huge_page, huge_page, start, bytes) != nullptr) {
    madvise(start, bytes / huge_page * huge_page, MADV_HUGEPAGE);  // Only advice: it may fail.
  }
}

void throw_out_of_memory(const std::string& label, std::size_t bytes) {
  throw std::runtime_error(fmt::format("out of memory: {} bytes for the {}", bytes, label));
}

}  // namespace godwit
