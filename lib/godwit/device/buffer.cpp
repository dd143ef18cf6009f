#include "godwit/device/buffer.hpp"

#include <sys/mman.h>

#include <atomic>
#include <memory>

namespace godwit {

namespace {

std::atomic<std::int64_t> discards = 0;

/// For the whole huge pages in the memory. It is only advice, so it may fail.
void advise(std::span<std::byte> memory, int advice) {
  constexpr std::size_t huge_page = std::size_t{2} << 20;
  void* start = memory.data();
  std::size_t bytes = memory.size();
  if (std::align(huge_page, huge_page, start, bytes) != nullptr) {
    madvise(start, bytes / huge_page * huge_page, advice);
  }
}

}  // namespace

void advise_huge_pages(std::span<std::byte> memory) { advise(memory, MADV_HUGEPAGE); }
void discard_pages(std::span<std::byte> memory) {
  ++discards;
  advise(memory, MADV_DONTNEED);
}

std::int64_t buffer_changes() { return discards; }

void throw_out_of_memory(const std::string& label, std::size_t bytes) {
  throw OutOfMemory("out of memory: " + std::to_string(bytes) + " bytes for the " + label);
}

}  // namespace godwit
