#pragma once

#include <godwit/comm/persistent_exchange.hpp>

#include "device_array.hpp"
#include "slabs.hpp"

namespace port {

/// The halo of a periodic field of three components. With `Sum`, an exchange adds each ghost to the
/// cell that it stands for; without, it fills each ghost from that cell.
template <class T, bool Sum>
class Halo {
 public:
  /// Collective. Each rank tells the owners which of their cells its ghosts stand for.
  Halo(const Slabs& slabs, const Communicator& comm, const Box& stored) {
    ByRank<std::int64_t> ghosts;
    ByRank<Int3> wanted;
    for (std::int64_t i = 0; i < stored.volume(); ++i) {
      if (slabs.block.contains(stored.cell(i))) continue;
      const Int3 image = per_axis([&](int d) {
        return (stored.cell(i)[d] + slabs.domain[d].cells) % slabs.domain[d].cells;
      });
      ghosts[slabs.owner(image)].push_back(i);
      wanted[slabs.owner(image)].push_back(image);
    }
    ByRank<std::int64_t> owned;
    for (const auto& [rank, cells] : deliver(*make_exchange("nbx", comm), wanted)) {
      for (const Int3& cell : cells) owned[rank].push_back(stored.index(cell));
    }
    const std::vector<Message> sends = out_.lay_out(Sum ? ghosts : owned);
    const std::vector<Message> receives = in_.lay_out(Sum ? owned : ghosts);
    requests_ =
        std::make_unique<PersistentExchange>(comm, out_.bytes(), sends, in_.bytes(), receives);
  }

  /// Collective. Messages go through the host.
  void exchange(T* field) {
    const std::int64_t* cells = out_.cells.data();
    T* values = out_.values.data();
    std::int64_t count = out_.count;
#pragma omp target teams distribute parallel for
    for (std::int64_t k = 0; k < count; ++k) values[k] = field[3 * cells[k / 3] + k % 3];

    out_.values.to_host(out_.count);
    requests_->start();
    requests_->finish();
    in_.values.to_device(in_.count);

    cells = in_.cells.data();
    values = in_.values.data();
    count = in_.count;
#pragma omp target teams distribute parallel for
    for (std::int64_t k = 0; k < count; ++k) {
      if constexpr (Sum) {
#pragma omp atomic update
        field[3 * cells[k / 3] + k % 3] += values[k];  // Several ghosts may stand for one cell.
      } else {
        field[3 * cells[k / 3] + k % 3] = values[k];
      }
    }
  }

 private:
  /// The cells that are sent, or those that are received, and the buffer for their values.
  struct Side {
    std::vector<Message> lay_out(const ByRank<std::int64_t>& lists) {
      std::vector<Message> messages;
      std::vector<std::int64_t> all;
      for (const auto& [rank, list] : lists) {
        messages.push_back({rank, total_bytes(messages), 3 * std::ssize(list) * value_bytes});
        all.insert(all.end(), list.begin(), list.end());
      }
      cells.assign(all);
      count = 3 * std::ssize(all);
      values.reserve(count);
      return messages;
    }
    std::span<std::byte> bytes() { return std::as_writable_bytes(values.first(count)); }

    DeviceArray<std::int64_t> cells;
    DeviceArray<T> values;
    std::int64_t count = 0;  // of values
  };
  static constexpr std::int64_t value_bytes = sizeof(T);

  Side out_;
  Side in_;
  std::unique_ptr<PersistentExchange> requests_;
};

}  // namespace port
