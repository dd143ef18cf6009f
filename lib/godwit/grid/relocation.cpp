#include "godwit/grid/relocation.hpp"

#include <vector>

namespace godwit {
namespace {

/// A message holds each field's part of a box in turn, laid out as a field of just that box.
template <class Copy>
void for_each_part(std::span<const Field<double>> fields, const Box& box, std::span<double> message,
                   const Copy& copy) {
  for (const Field<double>& field : fields) {
    const int components = field.view().components;
    copy(field.view(),
         FieldView<double>{message.first(box.volume() * components), box, components});
    message = message.subspan(box.volume() * components);
  }
}

}  // namespace

void relocate(std::span<const Field<double>> from, const Decomposition& old_blocks,
              std::span<const Field<double>> to, const Decomposition& new_blocks, int rank,
              SparseExchange& exchange, Transport transport) {
  std::int64_t components = 0;
  for (const Field<double>& field : from) components += field.view().components;
  const Box old_block = old_blocks.block(rank);
  const Box new_block = new_blocks.block(rank);
  const Box kept = old_block.intersection(new_block);
  for (std::size_t f = 0; f < from.size(); ++f) copy_cells(to[f].view(), from[f].view(), kept);

  const MirroredBuffer<double> outbox("relocated cells", transport,
                                      (old_block.volume() - kept.volume()) * components);
  std::vector<Message> sends;
  new_blocks.for_each_overlap(old_block, [&](int owner, const Box& box) {
    if (owner == rank) return;
    const std::int64_t offset = total_bytes(sends);
    for_each_part(from, box, outbox.device().subspan(offset / word_bytes),
                  [&](const auto& field, const auto& part) { copy_cells(part, field, box); });
    sends.push_back({owner, offset, box.volume() * components * word_bytes});
  });
  outbox.to_mirror(std::ssize(outbox.device()));

  MirroredBuffer<double> inbox("relocated cells", transport,
                               (new_block.volume() - kept.volume()) * components);
  const auto received = exchange.exchange(std::as_bytes(outbox.mirror()), sends, inbox);
  inbox.to_device(0, std::ssize(inbox.device()));
  for (const Message& message : received) {
    const Box box = old_blocks.block(message.rank).intersection(new_block);
    for_each_part(to, box, inbox.device().subspan(message.offset / word_bytes),
                  [&](const auto& field, const auto& part) { copy_cells(field, part, box); });
  }
  fence();
}

}  // namespace godwit
