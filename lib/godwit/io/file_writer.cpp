#include "godwit/io/file_writer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "godwit/comm/errors.hpp"
#include "godwit/device/phases.hpp"

namespace godwit {

FileWriter::FileWriter(const Communicator& comm, std::vector<FilePlan> plans)
    : comm_(comm.duplicate()) {
  std::size_t words = 1;
  for (FilePlan& plan : plans) {
    if (plan.digest_term) stage_ = Stage::hash;
    words += 1 + files_.emplace_back(std::move(plan)).layout_words();
  }
  terms_.resize(words);
  sums_.resize(words);
}

FileWriter::~FileWriter() {
  if (done()) return;
  // This rank alone has thrown, and is about to end the job. A collective cannot be cancelled.
  task_ = {};  // This waits for the thread.
  for (const SharedFile& file : files_) file.discard();
  // MPI may still write to these.
  static std::vector<std::pair<std::vector<std::uint64_t>, std::unique_ptr<double>>> abandoned;
  abandoned.emplace_back(std::move(terms_), std::move(slowest_));
}

void FileWriter::attempt(const SharedFile* unwritten, const std::function<void()>& step) {
  if (error_) return;
  try {
    step();
  } catch (const std::exception& error) {
    error_ = unwritten == nullptr
                 ? error.what()
                 : fmt::format("{} ({} bytes) was not written: on rank {}, {}",
                               unwritten->plan().path.string(), unwritten->plan().data_bytes,
                               comm_.rank(), error.what());
  }
}

void FileWriter::work_on(SharedFile& file, std::span<std::uint64_t> terms,
                         std::span<const std::uint64_t> sums) {
  const FilePlan& plan = file.plan();
  const bool first_rank = comm_.rank() == 0;
  if (stage_ == Stage::hash && plan.digest_term) {
    terms[0] = plan.digest_term();
  } else if (stage_ == Stage::create && first_rank) {
    attempt(&file, [&] {
      if (plan.before) plan.before();
      file.create(sums[0], terms.subspan(1));
    });
  } else if (stage_ == Stage::write) {
    file.set_layout(sums.subspan(1));
    // A failed write does not end the pieces, since other ranks may need this one to make theirs.
    plan.pieces([&](const Piece& piece) { attempt(&file, [&] { file.write(piece); }); });
    attempt(&file, [&] { file.sync(); });
  } else if (stage_ == Stage::verify) {
    attempt(&file, [&] { file.verify(); });
  } else if (stage_ == Stage::publish && first_rank) {
    attempt(&file, [&] { file.publish(); });
  }
}

void FileWriter::work() {
  const Stopwatch watch;
  std::ranges::fill(terms_, 0);
  std::size_t at = 0;
  for (SharedFile& file : files_) {
    const std::size_t words = 1 + file.layout_words();
    work_on(file, std::span(terms_).subspan(at, words), std::span(sums_).subspan(at, words));
    at += words;
  }
  worked_ = watch.seconds();
  stage_seconds() += worked_;
  for (const SharedFile& file : files_) {
    if (stage_ != Stage::publish || comm_.rank() != 0 || !file.plan().after) continue;
    attempt(nullptr, [&] { file.plan().after(times_); });
  }
  terms_.back() = error_ ? 1 : 0;
}

void FileWriter::start_sums() {
  MPI_Iallreduce(MPI_IN_PLACE, terms_.data(), static_cast<int>(terms_.size()), MPI_UINT64_T,
                 MPI_SUM, comm_.get(), &requests_.emplace_back());
  *slowest_ = worked_;
  MPI_Iallreduce(MPI_IN_PLACE, slowest_.get(), 1, MPI_DOUBLE, MPI_MAX, comm_.get(),
                 &requests_.emplace_back());
  summing_ = true;
}

void FileWriter::advance(bool wait) {
  while (!done()) {
    if (!summing_) {
      const bool idle = comm_.rank() != 0 && (stage_ == Stage::create || stage_ == Stage::publish);
      if (!task_.valid()) {
        task_ = std::async(wait || idle ? std::launch::deferred : std::launch::async,
                           [this] { work(); });
      }
      if (!wait && task_.wait_for(std::chrono::seconds(0)) == std::future_status::timeout) return;
      task_.get();
      start_sums();
    }
    const auto count = static_cast<int>(requests_.size());
    double waited = 0;
    if (wait) {
      const Stopwatch watch;
      MPI_Waitall(count, requests_.data(), MPI_STATUSES_IGNORE);
      waited = watch.seconds();
    } else {
      int complete = 0;
      MPI_Testall(count, requests_.data(), &complete, MPI_STATUSES_IGNORE);
      if (complete == 0) return;
    }
    if (stage_ != Stage::publish) stage_seconds() += std::max(waited, *slowest_ - worked_);
    requests_.clear();
    summing_ = false;
    std::ranges::transform(sums_, terms_, sums_.begin(), std::plus());
    failed_ = sums_.back() > 0;
    stage_ = failed_ ? Stage::done : static_cast<Stage>(static_cast<int>(stage_) + 1);
  }
}

void FileWriter::finish() {
  advance(/*wait=*/true);
  if (!failed_) return;
  for (const SharedFile& file : files_) {
    if (comm_.rank() == 0) file.discard();
  }
  comm_.agree<SharedError>([&] {
    if (error_) throw std::runtime_error(*error_);
  });
}

}  // namespace godwit
