// A port of the drift and plasma models to OpenMP target loops, with no Kokkos. It reads a state
// that Godwit wrote, takes steps, and writes a file for `godwit digest`:
//
//   mpirun -n 2 port IN.h5 OUT.h5 STEPS
#include <charconv>
#include <cstdio>
#include <filesystem>
#include <godwit/comm/errors.hpp>
#include <godwit/models/drift/physics.hpp>
#include <optional>
#include <sstream>

#include "file.hpp"
#include "plasma.hpp"

namespace port {
namespace {

Domain read_domain(hid_t file) {
  Domain domain;
  std::istringstream boundaries(text(file, "domain.boundary"));
  for (int d = 0; d < 3; ++d) {
    std::string kind;
    boundaries >> kind;
    Axis& axis = domain.axes[d];
    axis.cells = static_cast<int>(numbers(file, "domain.cells").at(d));
    if (kind == "reflect") axis.boundary = Boundary::reflect;
    if (kind == "absorb") axis.boundary = Boundary::absorb;
    if (kind == "reflect/absorb") axis.boundary = Boundary::reflect_absorb;
    if (kind == "absorb/reflect") axis.boundary = Boundary::absorb_reflect;
    axis.lower = numbers(file, "domain.lower").at(d);
    axis.upper = numbers(file, "domain.upper").at(d);
    axis.last = std::nextafter(axis.upper, axis.lower);
    axis.length = axis.upper - axis.lower;
    axis.period = kind == "periodic" ? axis.length : 0;
    axis.cells_per_length = axis.cells / axis.length;
  }
  return domain;
}

struct FreeFlight {
  void operator()(Real3& x, const Real3& v, double*, double*, std::int64_t*) const {
    x = drift::fly(x, v, dt);
  }
  double dt;
};

/// The mover that only takes particles to their owners.
struct StayPut {
  void operator()(const Real3&, const Real3&, double*, double*, std::int64_t*) const {}
};

class Simulation {
 public:
  /// Collective. Each rank reads an even share of the particles, and its own cells.
  Simulation(const Communicator& comm, hid_t file)
      : comm_(&comm),
        slabs_(read_domain(file), comm),
        dt_(numbers(file, "time.dt").at(0)),
        step_(std::stoll(children(file, "data").at(0))),
        names_(children(file, base() + "particles")) {
    const bool is_plasma = text(file, "model") == "plasma";
    std::vector<Population> populations;
    for (const std::string& name : names_) {
      read_species(file, base() + "particles/" + name + '/',
                   is_plasma ? "proper_velocity" : "velocity");
      const auto parameter = [&](const char* key) {
        return numbers(file, "plasma.species." + name + '.' + key).at(0);
      };
      if (!is_plasma) continue;
      populations.push_back(
          {parameter("charge"), parameter("mass"), parameter("density"), parameter("per_cell")});
    }
    if (!is_plasma) return;
    plasma_.emplace(slabs_, comm, populations, dt_);
    transfer_fields(H5Dread, file);
    plasma_->start();
  }

  void step() {
    if (plasma_) {
      plasma_->step(species_);
    } else {
      species_.at(0).push(FreeFlight{dt_});
    }
    ++step_;
  }

  std::int64_t count() const {
    std::int64_t count = 0;
    for (const Particles& particles : species_) count += particles.count();
    return count;
  }

  /// Collective. The ranks write in turn, which needs no parallel HDF5.
  void write(const std::string& path, hid_t input) {
    std::vector<hsize_t> totals(species_.size());
    std::vector<hsize_t> ends(species_.size());
    for (std::size_t s = 0; s < species_.size(); ++s) {
      std::int64_t end = species_[s].count();
      totals[s] = comm_->sum(end);
      MPI_Scan(MPI_IN_PLACE, &end, 1, MPI_INT64_T, MPI_SUM, comm_->get());
      ends[s] = end;
    }
    for (int turn = 0; turn < comm_->size(); ++turn) {
      comm_->agree<SharedError>([&] {
        if (turn != comm_->rank()) return;
        if (turn == 0) lay_out(path, input, totals);
        const Handle file(H5Fopen(path.c_str(), H5F_ACC_RDWR, H5P_DEFAULT), path);
        for (std::size_t s = 0; s < species_.size(); ++s) write_species(file, s, ends[s]);
        if (plasma_) transfer_fields(H5Dwrite, file);
        Handle::check(H5Fflush(file, H5F_SCOPE_LOCAL), path);
      });
    }
  }

 private:
  std::string base() const { return "data/" + std::to_string(step_) + '/'; }
  std::string column_path(std::size_t s, std::size_t column) const {
    return base() + "particles/" + names_[s] + '/' + columns_[column];
  }

  void read_species(hid_t file, const std::string& group, const std::string& velocity) {
    std::vector<std::string> records{"position", velocity};
    for (const std::string& record : children(file, group)) {
      const bool is_state =
          record != "positionOffset" && record != "particlePatches" &&
          H5Aexists_by_name(file, (group + record).c_str(), "godwitDerived", H5P_DEFAULT) == 0;
      if (is_state && record != "position" && record != velocity) records.push_back(record);
    }
    columns_.clear();
    for (const std::string& record : records) {
      const std::vector<std::string> components = children(file, group + record);
      if (components.empty()) columns_.push_back(record);
      for (const std::string& each : components) columns_.push_back((record + '/').append(each));
    }

    const hsize_t total = length(file, group + "id");
    const hsize_t first = total * comm_->rank() / comm_->size();
    std::vector<double> values(total * (comm_->rank() + 1) / comm_->size() - first);
    std::vector<double> rows(values.size() * columns_.size());
    for (std::size_t c = 0; c < columns_.size(); ++c) {
      transfer(H5Dread, file, group + columns_[c], {first}, {values.size()}, values);
      for (std::size_t i = 0; i < values.size(); ++i) rows[i * columns_.size() + c] = values[i];
    }
    species_.emplace_back(slabs_, *comm_, rows, static_cast<int>(columns_.size())).push(StayPut{});
  }

  void write_species(hid_t file, std::size_t s, hsize_t end) {
    const std::span<const double> rows = species_[s].rows_on_host();
    std::vector<double> values(species_[s].count());
    for (std::size_t c = 0; c < columns_.size(); ++c) {
      for (std::size_t i = 0; i < values.size(); ++i) values[i] = rows[i * columns_.size() + c];
      transfer(H5Dwrite, file, column_path(s, c), {end - values.size()}, {values.size()}, values);
    }
  }

  static Shape zyx(const Int3& cell) { return {cell.rbegin(), cell.rend()}; }
  std::string field_path(int k) const {
    return base() + "meshes/" + "EB"[k / 3] + '/' + "xyz"[k % 3];
  }

  /// Reads or writes the block's cells of E and B. A write leaves `values` as they were.
  template <class Call>
  void transfer_fields(Call call, hid_t file) {
    const Box block = slabs_.block;
    std::vector<double> values(block.volume());
    plasma_->electric.to_host(3 * plasma_->stored.volume());
    plasma_->magnetic.to_host(3 * plasma_->stored.volume());
    for (int k = 0; k < 6; ++k) {
      const GridView<double, 3> field((k < 3 ? plasma_->electric : plasma_->magnetic).data(),
                                      plasma_->stored);
      for (std::int64_t i = 0; i < block.volume(); ++i) values[i] = field[block.cell(i)][k % 3];
      transfer(call, file, field_path(k), zyx(block.lower),
               zyx(per_axis([&](int d) { return block.extent(d); })), values);
      for (std::int64_t i = 0; i < block.volume(); ++i) field[block.cell(i)][k % 3] = values[i];
    }
  }

  /// The least that `godwit digest` reads, and the parameters, so that the port can go on from it.
  void lay_out(const std::string& path, hid_t input, const std::vector<hsize_t>& totals) const {
    const Handle file(H5Fcreate(path.c_str(), H5F_ACC_EXCL, H5P_DEFAULT, H5P_DEFAULT), path);
    set_text(file, "openPMD", "1.1.0");
    set_text(file, "particlesPath", "particles/");
    set_text(file, "meshesPath", "meshes/");
    Handle::check(H5Ocopy(input, "parameters", file, "parameters", H5P_DEFAULT, H5P_DEFAULT), path);
    for (std::size_t s = 0; s < species_.size(); ++s) {
      for (std::size_t c = 0; c < columns_.size(); ++c) {
        create_dataset(file, column_path(s, c), {totals[s]});
      }
    }
    for (int k = 0; plasma_ && k < 6; ++k) {
      create_dataset(file, field_path(k), zyx(slabs_.domain.box().upper));
    }
  }

  const Communicator* comm_;
  Slabs slabs_;
  double dt_;
  std::int64_t step_;
  std::vector<std::string> names_;    // of the species
  std::vector<std::string> columns_;  // the dataset of each, in any species' group
  std::deque<Particles> species_;
  std::optional<Plasma> plasma_;
};

void require_ported(hid_t file) {
  const std::string model = text(file, "model");
  if (model == "drift") return;
  if (model != "plasma") throw std::runtime_error(model + " is not ported");
  // A file from before there were other shapes has no such key.
  if (H5Aexists_by_name(file, "parameters", "plasma.shape", H5P_DEFAULT) > 0 &&
      numbers(file, "plasma.shape").at(0) != 1) {
    throw std::runtime_error("a plasma.shape other than 1 is not ported");
  }
  for (const Axis& axis : read_domain(file).axes) {
    if (axis.boundary == Boundary::periodic) continue;
    throw std::runtime_error("a plasma between walls is not ported");
  }
}

void run(const Communicator& comm, const std::vector<std::string>& arguments) {
  std::int64_t steps = -1;
  std::optional<Handle> input;
  comm.agree<InputError>([&] {
    const std::string count = arguments.size() == 3 ? arguments[2] : "";
    const char* end = count.data() + count.size();
    if (std::from_chars(count.data(), end, steps).ptr != end || steps < 0) {
      throw std::runtime_error("usage: port IN.h5 OUT.h5 STEPS");
    }
    if (std::filesystem::exists(arguments[1])) throw std::runtime_error(arguments[1] + " exists");
    input.emplace(H5Fopen(arguments[0].c_str(), H5F_ACC_RDONLY, H5P_DEFAULT), arguments[0]);
    require_ported(*input);
    Slabs(read_domain(*input), comm);
  });

  Simulation simulation(comm, *input);
  std::int64_t particle_steps = 0;
  MPI_Barrier(comm.get());
  const double start = MPI_Wtime();
  for (std::int64_t step = 0; step < steps; ++step) {
    particle_steps += simulation.count();
    simulation.step();
  }
  const double seconds = comm.max(MPI_Wtime() - start);
  const double rate = steps > 0 ? static_cast<double>(comm.sum(particle_steps)) / seconds : 0;
  simulation.write(arguments[1], *input);
  if (comm.rank() == 0) std::printf("particle_steps_per_s=%.4g\n", rate);
}

}  // namespace
}  // namespace port

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  int status = 0;
  {
    const godwit::Communicator comm(MPI_COMM_WORLD);
    try {
      port::run(comm, {argv + 1, argv + argc});
    } catch (const godwit::SharedError& error) {
      if (comm.rank() == 0) std::fprintf(stderr, "port: error: %s\n", error.what());
      status = 2;
    } catch (const std::exception& error) {
      std::fprintf(stderr, "port: error on rank %d: %s\n", comm.rank(), error.what());
      MPI_Abort(MPI_COMM_WORLD, 1);
    }
  }
  MPI_Finalize();
  return status;
}
