#include "godwit/run/checkpoint.hpp"

#include <bit>

#include "godwit/comm/reduction.hpp"
#include "godwit/io/file_writer.hpp"
#include "godwit/run/state_file.hpp"
#include "godwit/run/verify.hpp"

namespace godwit {

FilePlan plan_checkpoint(const fs::path& path, StateFiles& files) {
  const State& state = files.state();
  std::vector<std::string> names;
  std::vector<Tally> terms;
  for (const auto& [name, sum] : running_sums(state, files.problem().model->schema())) {
    names.push_back(name);
    terms.push_back(*sum);
  }
  auto annotate = [names, sums = all_reduce(state.comm, terms), history = state.history,
                   particle_file = fingerprint(files.problem())](hid_t file, std::uint64_t digest) {
    h5::set_number(file, "godwitFormat", checkpoint_format);
    h5::set_text(file, "godwitDigest", format_digest(digest));
    h5::set_number(file, "godwitParticleFile", particle_file);
    for (std::size_t k = 0; k < names.size(); ++k) {
      h5::set_numbers(file, names[k], std::bit_cast<TallyWords>(sums[k]));
    }
    if (history.rows.empty()) return;
    h5::set_numbers(file, "godwitHistory", history.rows);
    h5::set_number(file, "godwitHistoryHash", hash_history(history));
  };
  FilePlan plan = files.plan(path, {}, std::move(annotate));
  plan.structure_bytes += word_bytes * std::ssize(state.history.rows);
  return plan;
}

void write_checkpoint(const fs::path& path, const Problem& problem, const State& state) {
  StateFiles files(problem, state);
  FileWriter(state.comm, {plan_checkpoint(path, files)}).finish();
}

}  // namespace godwit
