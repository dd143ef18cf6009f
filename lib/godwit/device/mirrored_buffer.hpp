#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "godwit/comm/exchange.hpp"
#include "godwit/device/buffer.hpp"
#include "godwit/device/loops.hpp"
#include "godwit/device/transport.hpp"

namespace godwit {

inline constexpr std::int64_t word_bytes = sizeof(double);

/// A buffer with two sides: kernels use `device`, and MPI or the host uses `mirror`. With a direct
/// transport they are the same memory.
template <class T>
class MirroredBuffer final : public Inbox {
 public:
  MirroredBuffer(const std::string& label, Transport transport, std::int64_t size = 0)
      : copied_(transport == Transport::through_host),
        device_(label, size),
        pinned_(label + " (pinned)", copied_ ? size : 0) {}

  std::span<T> device() const { return device_.span(); }
  std::span<T> mirror() const { return copied_ ? pinned_.span() : device_.span(); }

  bool copied() const { return copied_; }
  bool mirror_on_host() const { return copied_ || !gpu_shapes; }

  /// Makes room for `count` items, and keeps the first `keep` of the mirror.
  void reserve(std::int64_t count, std::int64_t keep = 0) {
    device_.reserve(count, copied_ ? 0 : keep);
    if (copied_) pinned_.reserve(count, keep);
  }

  void shrink() {
    device_.shrink();
    if (copied_) pinned_.shrink();
  }

  /// For a buffer that MPI may still use after its owner has gone.
  void abandon() {
    device_.abandon();
    pinned_.abandon();
  }

  /// Starts to copy the items [first, first + count). They may be read on the mirror after the next
  /// fence.
  void start_to_mirror(std::int64_t first, std::int64_t count, const Exec& exec) const {
    if (!copied_) return;
    copy_async<PinnedSpace, DeviceSpace>(mirror().data() + first, device().data() + first, count,
                                         exec);
  }

  /// Waits for all kernels; then the first `count` items may be read on the mirror.
  void to_mirror(std::int64_t count, const Exec& exec = Exec()) const {
    start_to_mirror(0, count, exec);
    fence(exec);
  }

  /// Kernels launched from now on see the items [first, first + count) of the mirror, which must be
  /// left alone until the next fence.
  void to_device(std::int64_t first, std::int64_t count, const Exec& exec = Exec()) const {
    if (!copied_) return;
    copy_async<DeviceSpace, PinnedSpace>(device().data() + first, mirror().data() + first, count,
                                         exec);
  }

  std::span<std::byte> room() override { return std::as_writable_bytes(mirror()); }
  void grow(std::int64_t bytes, std::int64_t keep) override { reserve(items(bytes), items(keep)); }

 private:
  static std::int64_t items(std::int64_t bytes) {
    constexpr auto item = std::int64_t{sizeof(T)};
    return (bytes + item - 1) / item;
  }

  bool copied_;
  Buffer<T> device_;
  Buffer<T, PinnedSpace> pinned_;
};

/// The values `value(k)`, for k in [0, count), on the host. They are valid until the buffer is
/// reused.
template <class T, class Value>
std::span<const T> download(MirroredBuffer<T>& buffer, std::int64_t count, const Value& value) {
  buffer.reserve(count);
  const std::span<T> values = buffer.device();
  for_each_independent("download", count, KOKKOS_LAMBDA(std::int64_t k) { values[k] = value(k); });
  buffer.to_mirror(count);
  return buffer.mirror().first(count);
}

/// Has `fill(values)`, which runs on the host, set values on the device.
template <class T, class Fill>
void upload(MirroredBuffer<T>& buffer, std::span<T> target, const Fill& fill) {
  if (!gpu_shapes) {
    fill(target);
    return;
  }
  buffer.reserve(std::ssize(target));
  fill(buffer.mirror().first(target.size()));
  copy_async<DeviceSpace, PinnedSpace>(target.data(), buffer.mirror().data(), std::ssize(target));
  fence();
}

}  // namespace godwit
