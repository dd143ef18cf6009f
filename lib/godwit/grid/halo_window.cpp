#include "godwit/grid/halo_window.hpp"

namespace godwit {

HaloWindow::HaloWindow(const Communicator& comm, HaloPlan& plan,
                       const std::vector<FieldRows>& fields)
    : node_(comm.node()) {
  const std::vector<int> ranks = ranks_of_node(comm, node_);
  // Lays out the message for each rank of the node, from `first_byte(its number in the node)` on.
  const auto lay_out = [&](Side& side, HaloPlan::Boxes& boxes, const auto& first_byte) {
    std::vector<std::vector<Row>> rows(fields.size());
    for (int local = 0; local < node_.size(); ++local) {
      const auto list = boxes.extract(ranks[local]);
      if (!list) continue;
      side.messages.push_back(
          lay_out_message(fields, rows, ranks[local], list.mapped(), first_byte(local)));
      if (std::ranges::count(neighbours_, local) == 0) neighbours_.push_back(local);
    }
    for (const std::vector<Row>& list : rows) side.rows.emplace_back("halo's rows", list);
  };
  const auto in_lines = [](std::int64_t bytes) {
    constexpr std::int64_t line = line_bytes;
    return (bytes + line - 1) / line * line;
  };

  std::vector<std::int64_t> offsets(node_.size());
  lay_out(shared, plan.shared,
          [&](int local) { return offsets[local] = in_lines(total_bytes(shared.messages)); });
  place_bytes_ = node_.max(in_lines(total_bytes(shared.messages)));
  const std::size_t notices = node_.size() * sizeof(Notice);
  window_.emplace(comm, node_, notices + 2 * place_bytes_, notices);
  places_ = window_->segment(node_.rank()) + notices;
  for (int local = 0; local < node_.size(); ++local) {
    notice(node_.rank(), local).offset = offsets[local];
  }
  window_->synchronise();
  lay_out(ghosts, plan.remote, [&](int local) {
    return window_->segment(local) - window_->segment(node_.rank()) +
           notice(local, node_.rank()).offset;
  });
}

HaloWindow::Notice& HaloWindow::notice(int in_segment, int for_rank) const {
  return reinterpret_cast<Notice*>(window_.value().segment(in_segment))[for_rank];
}

void HaloWindow::signal() {
  for (const int local : neighbours_) notice(local, node_.rank()).exchanges.store(exchanges_);
}

void HaloWindow::wait() {
  for (const int local : neighbours_) {
    window_.value().wait_for(notice(node_.rank(), local).exchanges, exchanges_);
  }
}

}  // namespace godwit
