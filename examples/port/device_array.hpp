#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace port {

/// An array on the host, with a copy on the OpenMP device. In a target region, a pointer from
/// `data()` leads to the device's copy. With no device the two are one, and copying does nothing.
template <class T>
class DeviceArray {
 public:
  explicit DeviceArray(std::int64_t size = 1) : host_(size + 1) { enter(); }
  DeviceArray(const DeviceArray&) = delete;
  DeviceArray& operator=(const DeviceArray&) = delete;
  ~DeviceArray() { leave(); }

  T* data() { return host_.data(); }
  std::span<T> first(std::int64_t count) { return std::span(host_).first(count); }

  /// Makes room for `size` values, and keeps those that are on the device.
  void reserve(std::int64_t size) {
    if (size <= std::ssize(host_)) return;
    to_host(std::ssize(host_));
    leave();
    host_.resize(size + size / 8);
    enter();
  }

  void assign(std::span<const T> values) {
    reserve(std::ssize(values));
    std::ranges::copy(values, host_.begin());
    to_device(std::ssize(values));
  }

  void to_device(std::int64_t count) {
    [[maybe_unused]] T* values = data();
#pragma omp target update to(values[ : count])
  }

  void to_host(std::int64_t count) {
    [[maybe_unused]] T* values = data();
#pragma omp target update from(values[ : count])
  }

 private:
  void enter() {
    [[maybe_unused]] T* values = data();
#pragma omp target enter data map(to : values[ : host_.size()])
  }

  void leave() {
    [[maybe_unused]] T* values = data();
#pragma omp target exit data map(delete : values[ : host_.size()])
  }

  std::vector<T> host_;
};

}  // namespace port
