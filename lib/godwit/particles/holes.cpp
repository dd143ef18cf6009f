#include "godwit/particles/holes.hpp"

#include "godwit/device/loops.hpp"

namespace godwit {

std::int64_t* Holes::add(std::int64_t count) {
  indices_.reserve(count_ + count, count_);
  use_.note((count_ + count) * 8);
  return indices_.span().data() + std::exchange(count_, count_ + count);
}

void Holes::fill(const Exec& exec, const RecordLayout& layout, const void* records,
                 std::int64_t count) {
  const std::int64_t into_holes = std::min(count, count_);
  count_ -= into_holes;
  layout.unpack(exec, into_holes, records, {}, {indices_.span().data() + count_});
  layout.unpack(exec, count - into_holes, records, {.first = into_holes}, {.first = length_});
  length_ += count - into_holes;
}

// The items from `tail` on are cut off, one for each hole. Hole k takes item `tail + k` or, if that
// is a hole too, the item that was meant for that hole, and so on. No two such chains meet.
void Holes::close(const Exec& exec, const RecordLayout& layout) {
  const std::int64_t count = std::exchange(count_, 0);
  length_ -= count;
  const std::int64_t tail = length_;
  if (count == 0 || tail == 0) return;
  fillers_.reserve(count);
  const std::int64_t* const holes = indices_.span().data();
  // At first, for each item of the tail: its number among the holes, or -1.
  std::int64_t* const fillers = fillers_.span().data();
  for_each(
      exec, "distributor: clear the tail's marks", count,
      KOKKOS_LAMBDA(std::int64_t k) { fillers[k] = -1; });
  for_each(
      exec, "distributor: mark holes in the tail", count, KOKKOS_LAMBDA(std::int64_t k) {
        if (holes[k] >= tail) fillers[holes[k] - tail] = k;
      });
  for_each(
      exec, "distributor: find fillers", count, KOKKOS_LAMBDA(std::int64_t k) {
        if (holes[k] >= tail) return;
        std::int64_t from = k;
        while (fillers[from] >= 0) from = fillers[from];
        fillers[k] = tail + from;
      });
  layout.copy(exec, count, {fillers}, {holes}, tail);
}

}  // namespace godwit
