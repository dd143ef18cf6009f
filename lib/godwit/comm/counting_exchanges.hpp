// The protocols in which ranks first tell each other what is coming. Each keeps a number for every
// rank of the job.
#pragma once

#include "godwit/comm/point_to_point.hpp"

namespace godwit {

/// What those protocols share: the data is sent at once, and the counts when the round is finished.
class CountingExchange : public SparseExchange {
 public:
  Traffic traffic() const override { return messages_.traffic(); }

 protected:
  CountingExchange(const Communicator& comm, const ExchangeOptions& options)
      : SparseExchange(comm), messages_(comm, options.piece_bytes) {}

  PointToPoint messages_;

 private:
  void post(const Round& round) override {
    messages_.open({&round.inbox, 1});
    for (const Message& message : round.sends) {
      messages_.send(round.outbox, message, 0, PointToPoint::Mode::standard);
    }
  }
  void poll(const Round& /*round*/) override { messages_.sends_complete(); }
};

/// The personalised census: a reduce-scatter tells each rank how many messages to probe for.
class Pcx final : public CountingExchange {
 public:
  Pcx(const Communicator& comm, const ExchangeOptions& options);

 private:
  std::span<const Message> complete(const Round& round) override;

  std::vector<int> writes_to_;  // 1 or 0, by rank
};

/// The personalised exchange: an all-to-all tells each rank the size of every message.
class Pex final : public CountingExchange {
 public:
  Pex(const Communicator& comm, const ExchangeOptions& options);

 private:
  std::span<const Message> complete(const Round& round) override;

  std::vector<std::int64_t> bytes_out_;  // by rank
  std::vector<std::int64_t> bytes_in_;
};

/// Senders put the sizes of their messages in the receivers' one-sided window, between two fences.
class Rma final : public CountingExchange {
 public:
  /// Throws `InputError` on all ranks if MPI cannot make the window.
  Rma(const Communicator& comm, const ExchangeOptions& options);
  Rma(const Rma&) = delete;
  Rma& operator=(const Rma&) = delete;
  ~Rma() override;

 private:
  std::span<const Message> complete(const Round& round) override;

  MPI_Win window_ = MPI_WIN_NULL;
  std::span<std::int64_t> bytes_in_;  // the window's memory, by rank
};

}  // namespace godwit
