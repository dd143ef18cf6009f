// The openPMD 1.1.0 files of one step of a running state.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "godwit/io/openpmd_layout.hpp"
#include "godwit/io/shared_file.hpp"
#include "godwit/run/mesh_copy.hpp"
#include "godwit/run/problem.hpp"

namespace godwit {

/// Makes plans for a `FileWriter`, which it must outlast. The plans read the state itself, which
/// must not change meanwhile, or after `copy_to` a copy that all of them share.
class StateFiles {
 public:
  /// Collective.
  StateFiles(const Problem& problem, const State& state);
  StateFiles(const StateFiles&) = delete;
  StateFiles& operator=(const StateFiles&) = delete;

  /// Collective. For a file of the whole state, `annotate` may add attributes to the root, and is
  /// given the state's digest.
  using Annotate = std::function<void(hid_t file, std::uint64_t digest)>;
  FilePlan plan(const fs::path& path, const Selection& selection, Annotate annotate = {});

  /// The size of a copy for the plans so far.
  std::int64_t copy_words() const;
  /// Collective. Copies to the memory of a `HostBuffer`, and returns the requests of the messages
  /// that complete the copy. The plans then call neither MPI nor Kokkos.
  std::vector<MPI_Request> copy_to(std::span<double> memory);

  const Problem& problem() const { return *problem_; }
  const State& state() const { return *state_; }

 private:
  using Records = std::vector<std::function<void(const PieceSink&)>>;

  Frame frame(const Selection& selection) const;
  ParticleCopy& particles(std::size_t species, std::uint64_t stride);
  void add_species(const Frame& frame, std::size_t index, FilePlan& plan, Records& records);
  void add_mesh(const Frame& frame, const Mesh& mesh, FilePlan& plan, Records& records);
  std::uint64_t digest_term() const;

  const Problem* problem_;
  const State* state_;
  Schema schema_;
  Communicator comm_;
  std::map<std::pair<std::size_t, std::uint64_t>, ParticleCopy> species_;  // by index and stride
  std::map<std::string, MeshCopy> meshes_;
  std::vector<Field<double>> derived_fields_;
  HostBuffer staging_{"output buffer"};
  bool copied_ = false;
};

}  // namespace godwit
