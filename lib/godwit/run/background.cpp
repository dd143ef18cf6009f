#include "godwit/run/background.hpp"

#include <unistd.h>

#include <exception>
#include <utility>

#include "godwit/comm/errors.hpp"
#include "godwit/io/memory.hpp"
#include "godwit/run/footprint.hpp"

namespace godwit {
namespace {

/// A rank's number of particles changes from one file to the next.
std::int64_t with_spare(std::int64_t words) { return words + words / 8; }

}  // namespace

std::int64_t state_words(const State& state) {
  std::int64_t words = 0;
  for (const Particles& particles : state.species) {
    words += particles.size() * particles.columns().count;
  }
  for (const Field<double>& field : state.fields) words += std::ssize(field.view().values);
  return words;
}

Background::~Background() {
  if (!writer_ || writer_->done()) return;
  // This rank alone has thrown, and is about to end the job. MPI may still use the copy.
  writer_.reset();
  memory_.abandon();
}

bool Background::fits(std::int64_t words) const {
  if (problem_->output.background == BackgroundOutput::on) return true;
  return static_cast<double>(word_bytes * (words + (on_gpu ? 0 : state_words(*state_)))) <=
         spare_bytes_.value();
}

void Background::release_memory() {
  touching_ = {};  // This waits for the thread.
  memory_ = HostBuffer("copy for output");
}

bool Background::make_room(std::int64_t words) {
  if (!spare_bytes_) return false;
  bool room = fits(std::max(memory_.size(), with_spare(words)));
  if (!room || words > memory_.size()) release_memory();
  try {
    if (room && words > memory_.size()) {
      memory_ = HostBuffer("copy for output", with_spare(words));
      state_words_then_ = state_words(*state_);
    }
  } catch (const OutOfMemory&) {
    if (problem_->output.background == BackgroundOutput::on) throw;
    room = false;
  }
  room = state_->comm.max(room ? 0.0 : 1.0) == 0;
  if (!room) release_memory();
  return room;
}

bool Background::prepare(std::int64_t words) {
  const Communicator& comm = state_->comm;
  const Model& model = *problem_->model;
  const Footprint mine(model, model.schema(), state_->domain, state_->block, problem_->exchange);
  const double scratch = on_gpu ? 0 : mine.scratch;
  if (problem_->output.background == BackgroundOutput::on) {
    const std::int64_t held = with_spare(words) + (on_gpu ? 0 : state_words(*state_));
    require_memory(comm, problem_->locate("output.background"),
                   scratch + static_cast<double>(word_bytes * held));
  }
  // The rest is for the program, the stores' spare room, and the system's cache of the file.
  constexpr double usable = 0.7;
  spare_bytes_ = usable * usable_memory(comm).bytes / comm.node().size() - scratch;
  if (!make_room(words)) return false;
  touching_ = std::async(std::launch::async, [memory = memory_.span()] {
    const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE) / word_bytes);
    for (std::size_t k = 0; k < memory.size(); k += page) memory[k] = 0;
  });
  return true;
}

void Background::start(std::unique_ptr<StateFiles> files, std::vector<FilePlan> plans) {
  touching_ = {};
  files_ = std::move(files);
  writer_ = std::make_unique<FileWriter>(state_->comm, std::move(plans));
  writer_->await(files_->copy_to(memory_.span()));
  writer_->progress();
}

void Background::progress() {
  if (writer_) writer_->progress();
  if (memory_.size() * word_bytes <= harmless_bytes || (writer_ && !writer_->done())) return;
  // Memory follows the particles, and they have the first claim to it.
  if (3 * state_words(*state_) < state_words_then_ || !fits(memory_.size())) release_memory();
}

WriteTimes Background::finish() {
  if (!writer_) return {};
  // All ranks leave together, and free their communicators before they throw.
  std::exception_ptr failure;
  try {
    writer_->finish();
  } catch (const SharedError&) {
    failure = std::current_exception();
  }
  const WriteTimes times = writer_->times();
  writer_.reset();
  files_.reset();
  if (failure) std::rethrow_exception(failure);
  return times;
}

}  // namespace godwit
