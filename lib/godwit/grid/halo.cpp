#include "godwit/grid/halo.hpp"

#include <algorithm>
#include <exception>
#include <stdexcept>
#include <string>
#include <utility>

#include "godwit/comm/errors.hpp"
#include "godwit/comm/hash.hpp"

namespace godwit {
namespace {

void require_fit(const Communicator& comm, const Decomposition& blocks,
                 const HaloSettings& settings, const std::vector<StridedArray>& arrays) {
  const Ghosts& ghosts = settings.ghosts;
  std::uint64_t arguments = hash(
      settings.piece_bytes, settings.use_window ? 1 : 0);  // a hash of all that ranks must agree on
  comm.agree<InputError>([&] {
    blocks.require_ranks_of(comm.get());
    const Box block = blocks.block(comm.rank());
    for (const Cut& cut : blocks.cuts())
      arguments = hash(hash(hash(arguments, cut.axis), cut.cell), cut.leaf);
    for (const int owner : blocks.leaf_owners()) arguments = hash(arguments, owner);
    for (const StridedArray& array : arrays) {
      arguments = hash(hash(arguments, array.extents[3]), array.value_type());
      if (block.empty() || std::ranges::count(arrays, array.data, &StridedArray::data) == 1)
        continue;
      throw std::invalid_argument("a halo was given one field twice");
    }
    for (int d = 0; d < 3; ++d) {
      arguments = hash(arguments, blocks.grid().upper[d]);
      if (ghosts.width[d] < 0) throw std::invalid_argument("a ghost width is negative");
      arguments = hash(hash(arguments, ghosts.width[d]), static_cast<int>(ghosts.edges[d]));
      const int cells = block.grown(ghosts.width).extent(d);
      for (const StridedArray& array : arrays) {
        if (block.empty() || array.extents[d] == cells) continue;
        throw std::invalid_argument("on rank " + std::to_string(comm.rank()) + ", a field has " +
                                    std::to_string(array.extents[d]) + " cells along " + "xyz"[d] +
                                    ", but the block and its ghosts have " + std::to_string(cells));
      }
    }
  });
  if (!comm.all_equal(arguments)) {
    throw InputError(
        "the ranks give a halo different blocks, ghosts, components or types of value");
  }
}

}  // namespace

Halo::Halo(MPI_Comm comm, const Decomposition& blocks, const HaloSettings& settings,
           const std::vector<StridedArray>& arrays, std::any owners)
    : owners_(std::move(owners)),
      piece_words_(std::clamp(settings.piece_bytes, word_bytes, max_piece_bytes) / word_bytes),
      log_(settings.log) {
  const Communicator ranks(comm);
  require_fit(ranks, blocks, settings, arrays);
  HaloPlan plan(ranks, blocks, settings.ghosts);
  for (const StridedArray& array : arrays) {
    const FieldRows& field = fields_.emplace_back(ranks, array, plan.stored);
    std::vector<Row> rows;
    for (const auto& [ghost, source] : plan.local) field.add_local(rows, ghost, source);
    local_rows_.emplace_back("halo's local rows", rows);
  }
  const Transport transport = choose_transport(ranks, settings.gpu_aware);
  if (settings.use_window && !gpu_shapes) window_.emplace(ranks, plan, fields_);
  lay_out(ghosts_, plan.remote, transport);
  lay_out(shared_, plan.shared, transport);
  const bool on_host = ghosts_.buffer->mirror_on_host();
  const std::int64_t piece = ghosts_.buffer->copied() ? piece_words_ * word_bytes : max_piece_bytes;
  fill_.emplace(ranks, shared_.buffer->room(), shared_.messages, ghosts_.buffer->room(),
                ghosts_.messages, on_host, piece);
  sum_.emplace(ranks, ghosts_.buffer->room(), ghosts_.messages, shared_.buffer->room(),
               shared_.messages, on_host, piece);
}

Halo::~Halo() {
  if (under_way_ == nullptr) return;
  if (std::uncaught_exceptions() == 0) {
    under_way_->finish();
  } else {  // A rank that is throwing must not wait for the others.
    ghosts_.buffer->abandon();
    shared_.buffer->abandon();
  }
}

void Halo::lay_out(Side& side, const HaloPlan::Boxes& boxes, Transport transport) const {
  std::vector<std::vector<Row>> rows(fields_.size());
  for (const auto& [rank, list] : boxes) {
    side.messages.push_back(lay_out_message(fields_, rows, rank, list, total_bytes(side.messages)));
  }
  for (const std::vector<Row>& list : rows) side.rows.emplace_back("halo's rows", list);
  side.buffer.emplace("halo's messages", transport, total_bytes(side.messages) / word_bytes);
}

void Halo::move(const Exec& exec, Label label, RowMove how, const std::vector<Buffer<Row>>& rows,
                void* buffer) const {
  for (std::size_t f = 0; f < fields_.size(); ++f) {
    fields_[f].move(exec, label, how, rows[f].span(), buffer);
  }
}

// The first piece is on the host. Each later one is copied while the one before it is sent.
void Halo::send_in_pieces(const Exec& exec, const MirroredBuffer<std::uint64_t>& buffer,
                          PersistentExchange& exchange) const {
  const std::int64_t words = std::ssize(buffer.device());
  std::int64_t ready = piece_words_;
  const auto start_next_copy = [&] {
    if (ready < words) buffer.start_to_mirror(ready, std::min(piece_words_, words - ready), exec);
  };
  const auto make_ready = [&](std::int64_t end) {
    while (ready * word_bytes < end) {
      fence(exec);
      ready += piece_words_;
      start_next_copy();
    }
  };
  start_next_copy();
  exchange.start(std::cref(make_ready));
}

void Halo::send(const Exec& exec, const Side& side, PersistentExchange& exchange) {
  if (under_way_ != nullptr) throw std::logic_error("a halo's last exchange has not been finished");
  unpacking_.order_before(exec);
  const MirroredBuffer<std::uint64_t>& buffer = *side.buffer;
  const std::int64_t words = std::ssize(buffer.device());
  move(exec, "halo: pack", RowMove::copy_out, side.rows, buffer.device().data());
  // The fence after the first piece also ends the last unpacking, whose buffer MPI now writes to.
  const std::int64_t first_piece = buffer.copied() ? std::min(words, piece_words_) : words;
  if (!ghosts_.messages.empty() || !shared_.messages.empty()) buffer.to_mirror(first_piece, exec);
  if (first_piece == words) {
    exchange.start();
  } else {
    send_in_pieces(exec, buffer, exchange);
  }
  under_way_ = &exchange;
  if (log_ != nullptr) log_->count(side.messages);
  if (!window_) return;
  const HaloWindow::Side& near = &side == &ghosts_ ? window_->ghosts : window_->shared;
  move(exec, "halo: pack", RowMove::copy_out, near.rows, window_->next_buffer());
  window_->signal();
  if (log_ != nullptr) log_->count(near.messages);
}

void Halo::receive(const Exec& exec, const Side& side, PersistentExchange& exchange, Label label,
                   RowMove how) {
  if (under_way_ != &exchange)
    throw std::logic_error("a halo has not started this kind of exchange");
  local_moves_.order_before(exec);
  const MirroredBuffer<std::uint64_t>& buffer = *side.buffer;
  const std::int64_t words = std::ssize(buffer.device());
  std::int64_t uploaded = 0;
  const auto upload = [&](std::int64_t arrived_bytes) {
    const std::int64_t end = arrived_bytes / word_bytes;
    if (end - uploaded < piece_words_ && end < words) return;
    buffer.to_device(uploaded, end - uploaded, exec);
    uploaded = end;
  };
  if (buffer.copied()) {
    exchange.finish(std::cref(upload));
  } else {
    exchange.finish();
  }
  under_way_ = nullptr;
  move(exec, label, how, side.rows, buffer.device().data());
  unpacking_.note(exec);
  if (!window_) return;
  window_->wait();
  move(exec, label, how, (&side == &ghosts_ ? window_->ghosts : window_->shared).rows,
       window_->buffer());
}

void Halo::progress() {
  if (under_way_ != nullptr) under_way_->progress();
}

void Halo::start_fill(const Exec& exec) {
  send(exec, shared_, *fill_);
  move(exec, "halo: fill from own cells", RowMove::copy_in, local_rows_, nullptr);
  local_moves_.note(exec);
}

void Halo::finish_fill(const Exec& exec) {
  receive(exec, ghosts_, *fill_, "halo: fill from messages", RowMove::copy_in);
}

void Halo::start_sum(const Exec& exec) {
  for (const FieldRows& field : fields_) {
    if (field.array().kind != StridedArray::Kind::other) continue;
    throw std::logic_error("a halo can sum only numbers of 4 or 8 bytes");
  }
  send(exec, ghosts_, *sum_);
  move(exec, "halo: add own ghosts", RowMove::add_out, local_rows_, nullptr);
  local_moves_.note(exec);
}

void Halo::finish_sum(const Exec& exec) {
  receive(exec, shared_, *sum_, "halo: add messages", RowMove::add_in);
}

}  // namespace godwit
