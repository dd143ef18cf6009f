#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "godwit/particles/item_stream.hpp"

namespace godwit {

/// Moves items, such as particles, to any ranks, at a cost in proportion to those that leave and
/// arrive. An item is one index along the first dimension of some Views, which may hold any
/// trivially copyable values in any layout. One distributor serves one kind of item.
///
/// A migration is `start`, any number of `progress`, and `finish`, on every rank. Kernels run in
/// order on `exec`. Misuse throws `std::logic_error` or a class derived from it, on the rank that
/// finds it; the others would wait for that rank, so the job should then be aborted.
class Distributor {
 public:
  /// Collective. All ranks throw `InputError` unless they give the same, valid settings.
  explicit Distributor(MPI_Comm comm, const ExchangeSettings& settings = {})
      : stream_(comm, settings, /*kinds=*/1) {}

  /// Packs and sends the item `leavers[k]` to the rank `destinations[k]`, or deletes it if that is
  /// `no_rank`. The Views hold `count` items. Both lists are copied. Until `finish`, the items that
  /// stay may be read and changed. Only the first call waits for other ranks, to see that their
  /// Views are alike.
  template <class... Views>
  void start(const Exec& exec, std::int64_t count, const IntegerList& leavers,
             const IntegerList& destinations, const Views&... views) {
    send(exec, count, leavers, destinations, std::array{StridedArray(views)...});
  }

  /// Lets the messages advance.
  void progress() { stream_.progress(/*may_wait=*/false); }

  /// Waits for the messages, and returns how many items there will be. It is optional, for a caller
  /// that makes the room itself.
  std::int64_t wait() {
    const std::int64_t count = receive();
    caller_may_resize_ = true;
    return count;
  }

  /// Puts the arrivals in the leavers' places or at the end, fills the remaining holes from the
  /// end, and returns the new count. A View that is too short is replaced by a longer one, as by
  /// `Kokkos::resize`; one that does not own its memory alone cannot be, and throws.
  template <class... Views>
    requires(MutableView<std::remove_cvref_t<Views>> && ...)
  [[nodiscard]] std::int64_t finish(const Exec& exec, Views&&... views) {
    const std::int64_t count = receive();
    require_same_views(std::array{StridedArray(views)...});
    caller_may_resize_ = true;  // in case one of them cannot grow
    (make_room<Views>(exec, views, count), ...);
    return stream_.finish(exec, 0, std::array{StridedArray(views)...});
  }

  /// `start` and `finish`.
  template <class... Views>
  [[nodiscard]] std::int64_t migrate(const Exec& exec, std::int64_t count,
                                     const IntegerList& leavers, const IntegerList& destinations,
                                     Views&&... views) {
    start(exec, count, leavers, destinations, views...);
    return finish(exec, std::forward<Views>(views)...);
  }

  /// The bytes that the last `start` had for each other rank.
  std::span<const Message> sends() const { return stream_.summary().sends; }
  /// What the protocol has really sent, in all migrations.
  Traffic traffic() const { return stream_.traffic(); }

  /// Call it between migrations, such as once a step. It frees a large buffer unless much of that
  /// was needed both since the last call and before it: steady traffic keeps its buffers, a burst
  /// does not.
  void trim() { stream_.trim(); }

 private:
  template <class Given>
  static void make_room(const Exec& exec, std::remove_reference_t<Given>& view,
                        std::int64_t count) {
    using View = std::remove_reference_t<Given>;
    // A temporary or constant View, if it grew, would leave the caller with the old one.
    constexpr bool can_grow = std::is_lvalue_reference_v<Given> && !std::is_const_v<View> &&
                              !std::is_same_v<typename View::array_layout, Kokkos::LayoutStride> &&
                              !View::memory_traits::is_unmanaged &&
                              static_cast<int>(View::rank_dynamic) > 0;
    if constexpr (can_grow) {
      if (static_cast<std::int64_t>(view.extent(0)) >= count) return;
      if (view.data() != nullptr && view.use_count() != 1)
        return;  // So would a subview, or one of several copies.
      fence(exec);
      [&]<std::size_t... D>(std::index_sequence<D...>) {
        Kokkos::resize(view, count + count / 4, view.extent(D + 1)...);
      }(std::make_index_sequence<static_cast<int>(View::rank_dynamic) - 1>());
      fence();
    }
  }

  void send(const Exec& exec, std::int64_t count, const IntegerList& leavers,
            const IntegerList& destinations, std::span<const StridedArray> arrays);
  std::int64_t receive();
  void require_same_views(std::span<const StridedArray> arrays) const;

  ItemStream stream_;
  // The migration that is under way.
  std::vector<const std::byte*> started_with_;  // the Views' memory
  std::int64_t first_count_ = 0;
  bool caller_may_resize_ = false;
};

}  // namespace godwit
