#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "godwit/comm/communicator.hpp"
#include "godwit/comm/hops.hpp"
#include "godwit/comm/large_vector.hpp"

namespace godwit {

/// How a list of items on each rank gets to their destinations. It takes a byte for each item and
/// hop, and serves for any number of values of those items.
class Route {
 public:
  /// How many items leave from this rank, and how many end on it. Both count those that stay.
  std::size_t departures() const { return departures_; }
  std::size_t arrivals() const { return hops_.empty() ? departures_ : hops_.back().in.back(); }

 private:
  friend class Relay;
  /// Where the items of each digit begin in a buffer, and where the last end.
  using Offsets = std::array<std::size_t, hop_radix + 1>;

  struct Hop {
    LargeVector<std::uint8_t> digits;  // of each item that is here before the hop
    Offsets out{};  // Items with the digit 0 stay, and take no room among those that go out.
    Offsets in{};
  };

  std::size_t departures_ = 0;
  std::vector<Hop> hops_;
};

/// An all-to-all of items in host memory, by the hops of hops.hpp, so that a rank has few partners
/// whatever the pattern. Every call is collective; a rank may have no items.
class Relay {
 public:
  explicit Relay(const Communicator& comm, std::int64_t piece_bytes = max_piece_bytes)
      : comm_(comm.duplicate()), piece_bytes_(piece_bytes) {}

  const Communicator& comm() const { return comm_; }

  /// From the destination rank of each item.
  Route plan(std::span<const int> destinations);

  /// Takes a value for each departure to its destination. Values always arrive in the same order.
  template <class T>
  void forward(const Route& route, const T* departing, T* arrived) {
    const int hops = static_cast<int>(route.hops_.size());
    if (hops == 0) std::copy_n(departing, route.departures(), arrived);
    for (int h = 0; h < hops; ++h) {
      T* const next = h + 1 == hops ? arrived : room<T>(between_[h % 2], route.hops_[h].in.back());
      hop_forward(route.hops_[h], h, departing, next);
      departing = next;
    }
  }

  /// The reverse: takes a value for each arrival back to where its item came from.
  template <class T>
  void backward(const Route& route, const T* answers, T* returned) {
    if (route.hops_.empty()) std::copy_n(answers, route.departures(), returned);
    for (int h = static_cast<int>(route.hops_.size()) - 1; h >= 0; --h) {
      T* const next = h == 0 ? returned : room<T>(between_[h % 2], route.hops_[h].digits.size());
      hop_backward(route.hops_[h], h, answers, next);
      answers = next;
    }
  }

  /// The same, into a vector that they size.
  template <class T>
  void forward(const Route& route, const T* departing, LargeVector<T>& arrived) {
    reuse(arrived, route.arrivals());
    forward(route, departing, arrived.data());
  }
  template <class T>
  void backward(const Route& route, const T* answers, LargeVector<T>& returned) {
    reuse(returned, route.departures());
    backward(route, answers, returned.data());
  }

 private:
  using Offsets = Route::Offsets;
  enum class Way : std::uint8_t { up, down };

  template <class T>
  static T* room(LargeVector<std::byte>& memory, std::size_t count) {
    static_assert(std::is_trivially_copyable_v<T>);
    reuse(memory, count * sizeof(T));
    return reinterpret_cast<T*>(memory.data());
  }

  /// With so few digits, each item would wait for the last one's update of a table of places.
  template <class T>
  [[gnu::noinline]] static void split_in_two(std::span<const std::uint8_t> digits, const T* items,
                                             T* zeros, T* ones) {
    auto zero = reinterpret_cast<std::uintptr_t>(zeros);
    auto one = reinterpret_cast<std::uintptr_t>(ones);
    for (const std::uintptr_t digit : digits) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): a choice of pointers would become a branch.
      *reinterpret_cast<T*>(zero ^ ((zero ^ one) & -digit)) = *items++;
      zero += (1 - digit) * sizeof(T);
      one += digit * sizeof(T);
    }
  }

  template <class T>
  void hop_forward(const Route::Hop& hop, int number, const T* items, T* after) {
    T* const out = room<T>(outbox_, hop.out.back());
    std::array<T*, hop_radix> next{after};
    for (int digit = 1; digit < hop_radix; ++digit) next[digit] = out + hop.out[digit];
    if (hop.out[2] == hop.out.back()) {
      split_in_two(hop.digits, items, after, out);
    } else {
      for (const std::uint8_t digit : hop.digits) *next[digit]++ = *items++;
    }
    swap(number, Way::up, sizeof(T), out, hop.out, after, hop.in);
  }

  template <class T>
  void hop_backward(const Route::Hop& hop, int number, const T* after, T* items) {
    T* const out = room<T>(outbox_, hop.out.back());
    swap(number, Way::down, sizeof(T), after, hop.in, out, hop.out);
    std::array<const T*, hop_radix> next{after};
    for (int digit = 1; digit < hop_radix; ++digit) next[digit] = out + hop.out[digit];
    for (const std::uint8_t digit : hop.digits) *items++ = *next[digit]++;
  }

  /// Sends the items of each digit but 0 that far one way, and receives as much from the other way.
  void swap(int hop, Way way, std::size_t item_bytes, const void* sent, const Offsets& sent_at,
            void* received, const Offsets& received_at);

  Communicator comm_;
  std::int64_t piece_bytes_;
  LargeVector<std::byte> outbox_;
  std::array<LargeVector<std::byte>, 2> between_;  // the items between two hops, by turns
  std::vector<MPI_Request> requests_;
};

}  // namespace godwit
