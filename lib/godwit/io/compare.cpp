#include "godwit/io/compare.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>
#include <set>

#include "godwit/comm/errors.hpp"
#include "godwit/comm/hash.hpp"
#include "godwit/comm/post_office.hpp"
#include "godwit/comm/reduction.hpp"
#include "godwit/io/compare_attributes.hpp"
#include "godwit/io/memory.hpp"
#include "godwit/io/openpmd_reader.hpp"
#include "godwit/io/record_difference.hpp"

namespace godwit {
namespace {

using Strings = std::vector<std::string>;

/// An iteration of one of the two files. Whatever goes wrong in it on one rank becomes an error of
/// all.
class FileIteration {
 public:
  /// Collective. The iterations of a file, by number.
  static std::map<std::int64_t, FileIteration> open(const Communicator& comm,
                                                    const std::filesystem::path& path) {
    std::map<std::int64_t, FileIteration> sides;
    naming<InputError>(path.string(), [&] {
      comm.agree<InputError>([&] {
        for (const OpenPmdFile& file : OpenPmdFile::every_iteration(comm, path)) {
          sides.try_emplace(file.step(), comm, path.string(), file);
        }
      });
    });
    return sides;
  }

  FileIteration(const Communicator& comm, std::string name, OpenPmdFile file)
      : comm_(&comm), name_(std::move(name)), file_(std::move(file)) {}

  const std::string& name() const { return name_; }

  /// Collective. Returns `read(file)`.
  template <class Read>
  auto operator()(const Read& read) const {
    std::optional<decltype(read(file_))> result;
    naming<InputError>(name_,
                       [&] { comm_->agree<InputError>([&] { result.emplace(read(file_)); }); });
    return std::move(result).value();
  }

  /// Collective.
  std::vector<long double> read_exact(const Component& component, const h5::Slab& slab) const {
    return (*this)([&](const OpenPmdFile&) { return component.read_exact(slab); });
  }

 private:
  const Communicator* comm_;
  std::string name_;
  OpenPmdFile file_;
};

/// Some components of a species in one file.
struct ComparedColumns {
  const FileIteration* side;
  std::int64_t count;  // of particles
  std::optional<Component> id;
  std::vector<Component> components;
};

/// A particle's values travel between ranks as a row of doubles. A value that is wider than a
/// double takes two: the nearest double, and the remainder.
std::size_t row_length(const std::vector<Component>& components) {
  return components.size() + std::ranges::count_if(components, &Component::is_wider_than_double);
}

void pack(const Component& component, long double value, double* row) {
  row[0] = static_cast<double>(value);
  if (!component.is_wider_than_double()) return;
  row[1] = std::isfinite(row[0]) ? static_cast<double>(value - row[0]) : 0;
}

/// Moves `row` past the value.
long double unpack(const Component& component, const double*& row) {
  const long double nearest = *row++;
  return component.is_wider_than_double() ? nearest + *row++ : nearest;
}

void add_line(Comparison& result, const std::string& name, const std::string& finding,
              bool differs) {
  result.text += fmt::format("{:<36} {}{}\n", name, finding, differs ? "  DIFFERS" : "");
  result.same = result.same && !differs;
}

/// Compares an iteration of one file with an iteration of the other. Every call is collective.
class Comparer {
 public:
  /// Adds its lines to `result`, each starting with `prefix`.
  Comparer(const Communicator& comm, const FileIteration& a, const FileIteration& b,
           double tolerance, std::string prefix, Comparison& result)
      : comm_(&comm),
        a_(&a),
        b_(&b),
        tolerance_(tolerance),
        prefix_(std::move(prefix)),
        result_(&result) {}

  /// Returns whether either iteration has any species or mesh.
  bool run() {
    const auto base = [](const OpenPmdFile& file) { return file.base_path(); };
    compare_attributes_of("", OpenPmdObject::iteration, (*a_)(base), (*b_)(base));

    const auto species = [](const OpenPmdFile& file) { return file.species(); };
    const auto ungrouped = [](const OpenPmdFile& file) { return file.has_ungrouped_species(); };
    const Strings species_a = (*a_)(species);
    const Strings species_b = (*b_)(species);
    if (species_a.size() == 1 && species_b.size() == 1 && ((*a_)(ungrouped) || (*b_)(ungrouped))) {
      compare_species(species_a[0], species_b[0]);  // Without a group, it has no name to match.
    } else {
      for (const std::string& name : common("particles/", species_a, species_b)) {
        compare_species(name, name);
      }
    }

    const auto meshes = [](const OpenPmdFile& file) {
      const auto path = file.meshes_path();
      return path ? file.components(*path) : Strings{};
    };
    const Strings meshes_a = (*a_)(meshes);
    const Strings meshes_b = (*b_)(meshes);
    compare_meshes(common("meshes/", meshes_a, meshes_b));
    return species_a.size() + species_b.size() + meshes_a.size() + meshes_b.size() > 0;
  }

 private:
  /// The ids and the rows of some particles.
  struct Batch {
    std::vector<std::uint64_t> ids;
    std::vector<double> rows;
  };

  void say(const std::string& name, const std::string& finding, bool differs) {
    add_line(*result_, prefix_ + name, finding, differs);
  }

  /// Reports the attributes that are not identical in two objects, each by `label` and its name.
  void compare_attributes_of(const std::string& label, OpenPmdObject kind,
                             const std::string& path_a, const std::string& path_b) {
    const auto a =
        (*a_)([&](const OpenPmdFile& file) { return read_attributes(file, path_a, kind); });
    const auto b =
        (*b_)([&](const OpenPmdFile& file) { return read_attributes(file, path_b, kind); });
    for (const AttributeDifference& found : compare_attributes(a, b, tolerance_)) {
      say(label.empty() ? found.name : label + ':' + found.name, found.values,
          found.beyond_tolerance);
    }
  }

  /// The names that both files have. Reports the others.
  Strings common(const std::string& prefix, const Strings& in_a, const Strings& in_b) {
    const auto has = [](const Strings& list, const std::string& name) {
      return std::find(list.begin(), list.end(), name) != list.end();
    };
    Strings both;
    for (const std::string& name : in_a) {
      if (has(in_b, name)) both.push_back(name);
      if (!has(in_b, name)) say(prefix + name, "only in " + a_->name(), true);
    }
    for (const std::string& name : in_b) {
      if (!has(in_a, name)) say(prefix + name, "only in " + b_->name(), true);
    }
    return both;
  }

  /// Calls `work` for this rank's share of a species, a batch at a time.
  void for_each_batch(const ComparedColumns& columns,
                      const std::function<void(const Batch&)>& work) const {
    const std::size_t length = row_length(columns.components);
    const auto read = [&](std::int64_t first, std::int64_t count) {
      Batch part{std::vector<std::uint64_t>(count), std::vector<double>(count * length)};
      columns.id.value().read(first, part.ids);
      std::size_t at = 0;
      for (const Component& component : columns.components) {
        const std::vector<long double> values = component.read_exact(list_slab(first, count));
        for (std::int64_t k = 0; k < count; ++k) {
          pack(component, values[k], &part.rows[k * length + at]);
        }
        at += component.is_wider_than_double() ? 2 : 1;
      }
      return part;
    };
    const Partition shares{columns.count, comm_->size()};
    require_memory(
        *comm_, columns.side->name(),
        static_cast<double>(shares.size(comm_->rank())) * 8 * static_cast<double>(6 + length));
    shares.for_each_batch(
        comm_->rank(), rows_per_batch, [&](std::int64_t first, std::int64_t count) {
          work((*columns.side)([&](const OpenPmdFile&) { return read(first, count); }));
        });
  }

  /// Calls `matched` for each particle of `asker` that `holder` has too, and reports those that it
  /// has not under `name`. Returns whether both have as many ids, whose hashes add up to the same.
  using Matched = std::function<void(std::uint64_t id, const double* held, const double* asked)>;
  bool match(const std::string& name, const ComparedColumns& holder, const ComparedColumns& asker,
             const Matched& matched) {
    const std::size_t held_length = row_length(holder.components);
    const std::size_t asked_length = row_length(asker.components);
    PostOffice office(*comm_, static_cast<int>(held_length));
    Tally unmatched;
    std::int64_t surplus = 0;
    for_each_batch(holder, [&](const Batch& part) {
      office.post(part.ids, part.rows);
      surplus += std::ssize(part.ids);
      for (const std::uint64_t id : part.ids) unmatched += Tally::of_hash(hash_id(id));
    });
    if (const auto id = office.least_doubled()) {
      say(name, fmt::format("id {} is doubled in {}", *id, holder.side->name()), true);
    }
    std::int64_t strangers = 0;
    std::optional<std::uint64_t> least;
    for_each_batch(asker, [&](const Batch& part) {
      const PostOffice::Reply reply = office.fetch(part.ids);
      surplus -= std::ssize(part.ids);
      for (std::size_t k = 0; k < part.ids.size(); ++k) {
        unmatched += Tally::of_hash(-hash_id(part.ids[k]));
        if (reply.found[k]) {
          matched(part.ids[k], reply.rows.data() + k * held_length,
                  part.rows.data() + k * asked_length);
        } else {
          ++strangers;
          least = std::min(part.ids[k], least.value_or(part.ids[k]));
        }
      }
    });
    strangers = comm_->sum(strangers);
    if (const auto id = comm_->least(least)) {
      say(name,
          fmt::format("{} only in {}, the first with id {}", strangers, asker.side->name(), *id),
          true);
    }
    return comm_->sum(surplus) == 0 && all_reduce(*comm_, unmatched).low == 0;
  }

  /// Opens the ids, if there are any, and the components that are to be compared.
  static ComparedColumns open_columns(const FileIteration& side, const std::string& group,
                                      const Strings& paths) {
    return side([&](const OpenPmdFile& file) {
      ComparedColumns columns{&side, 0, {}, {}};
      std::vector<Component> lists;
      for (const std::string& path : paths) {
        lists.push_back(file.component(group, path));
        if (path == "id") columns.id.emplace(lists.back());
        if (path != "id") columns.components.push_back(lists.back());
      }
      // If all of those are constants, only a record that the other file lacks has the count.
      if (std::ranges::all_of(lists, &Component::fits_any_length)) {
        for (const std::string& path : file.components(group)) {
          lists.push_back(file.component(group, path));
        }
      }
      columns.count = particle_count(lists);
      return columns;
    });
  }

  void compare_species(const std::string& name_a, const std::string& name_b) {
    const std::string label = "particles/" + name_a;
    const auto group_a = (*a_)([&](const OpenPmdFile& file) { return file.species_path(name_a); });
    const auto group_b = (*b_)([&](const OpenPmdFile& file) { return file.species_path(name_b); });
    compare_attributes_of(label, OpenPmdObject::species, group_a, group_b);
    const Strings in_a = (*a_)([&](const OpenPmdFile& file) { return file.components(group_a); });
    const Strings in_b = (*b_)([&](const OpenPmdFile& file) { return file.components(group_b); });
    const Strings paths = common(label + '/', in_a, in_b);
    const ComparedColumns a = open_columns(*a_, group_a, paths);
    const ComparedColumns b = open_columns(*b_, group_b, paths);

    std::map<std::string, RecordDifference> records;
    std::vector<RecordDifference*> of_column;
    of_column.reserve(a.components.size());
    for (const Component& column : a.components) {
      of_column.push_back(&records[record_of(column.path())]);
    }
    if (a.id) {
      compare_by_id(label + "/id", a, b, of_column);
    } else {
      if (a.count != b.count)
        say(label, fmt::format("{} and {} particles", a.count, b.count), true);
      const h5::Shape shape(1, std::min(a.count, b.count));
      for (std::size_t c = 0; c < of_column.size(); ++c) {
        compare_by_place(a.components[c], b.components[c], shape, *of_column[c]);
      }
    }
    for (const auto& [record, difference] : records) {
      const std::string tail = '/' + record;
      conclude(label + tail, difference, [&](std::uint64_t place) {
        return fmt::format("{} {}", a.id ? "id" : "index", place);
      });
      compare_attributes_of(label + tail, OpenPmdObject::particle_record, group_a + tail,
                            group_b + tail);
    }
  }

  void compare_by_id(const std::string& name, const ComparedColumns& a, const ComparedColumns& b,
                     const std::vector<RecordDifference*>& of_column) {
    const auto compare_rows = [&](std::uint64_t id, const double* row_a, const double* row_b) {
      for (std::size_t c = 0; c < of_column.size(); ++c) {
        of_column[c]->add(unpack(a.components[c], row_a), a.components[c].unit(),
                          unpack(b.components[c], row_b), b.components[c].unit(), id);
      }
    };
    if (match(name, a, b, compare_rows)) return;
    const ComparedColumns ids_a{a.side, a.count, a.id, {}};
    const ComparedColumns ids_b{b.side, b.count, b.id, {}};
    match(name, ids_b, ids_a, [](std::uint64_t, const double*, const double*) {});
  }

  void compare_meshes(const Strings& components) {
    if (components.empty()) return;
    const auto group = [](const OpenPmdFile& file) { return file.meshes_path().value() + '/'; };
    const std::string group_a = (*a_)(group);
    const std::string group_b = (*b_)(group);
    std::set<std::string> seen;
    std::map<std::string, std::pair<RecordDifference, h5::Shape>> records;
    for (const std::string& path : components) {
      const std::string record = record_of(path);
      if (seen.insert(record).second) {
        compare_attributes_of("meshes/" + record, OpenPmdObject::mesh_record, group_a + record,
                              group_b + record);
      }
      compare_attributes_of("meshes/" + path, OpenPmdObject::mesh_component, group_a + path,
                            group_b + path);
      const Component a =
          (*a_)([&](const OpenPmdFile& file) { return file.component(group_a, path); });
      const Component b =
          (*b_)([&](const OpenPmdFile& file) { return file.component(group_b, path); });
      if (a.shape() != b.shape() || a.shape().empty()) {
        say("meshes/" + path,
            fmt::format("shapes [{}] and [{}]", fmt::join(a.shape(), ", "),
                        fmt::join(b.shape(), ", ")),
            true);
        continue;
      }
      // The components of a staggered record may differ in shape, so each is compared by itself.
      RecordDifference part;
      compare_by_place(a, b, a.shape(), part);
      auto& [difference, shape] = records[record];
      part.reduce(*comm_);
      part.magnitude = difference.magnitude = std::max(part.magnitude, difference.magnitude);
      if (part.largest <= difference.largest) continue;
      difference = part;
      shape = a.shape();
    }
    for (const auto& [record, found] : records) {
      const h5::Shape& shape = found.second;
      conclude("meshes/" + record, found.first, [&](std::uint64_t index) {
        std::vector<std::uint64_t> cell;  // The fastest index first, which is x in Godwit's files.
        for (auto extent = shape.rbegin(); extent != shape.rend(); index /= *extent++) {
          cell.push_back(index % *extent);
        }
        return fmt::format("cell [{}]", fmt::join(cell, ", "));
      });
    }
  }

  /// Compares the first `shape` values of two arrays, whose planes the ranks share out.
  void compare_by_place(const Component& a, const Component& b, const h5::Shape& shape,
                        RecordDifference& difference) const {
    const auto plane =
        std::accumulate(shape.begin() + 1, shape.end(), std::int64_t{1}, std::multiplies<>());
    require_memory(*comm_, a_->name(), 3 * sizeof(long double) * static_cast<double>(plane));
    const auto compare_planes = [&](std::int64_t first, std::int64_t count) {
      h5::Slab slab{h5::Shape(shape.size()), shape};
      slab.start[0] = first;
      slab.count[0] = count;
      const std::vector<long double> in_a = a_->read_exact(a, slab);
      const std::vector<long double> in_b = b_->read_exact(b, slab);
      for (std::int64_t k = 0; k < count * plane; ++k) {
        difference.add(in_a[k], a.unit(), in_b[k], b.unit(), first * plane + k);
      }
    };
    // Two constants differ everywhere or nowhere, however many planes they claim.
    const auto length = static_cast<std::int64_t>(shape[0]);
    const bool constants = a.is_constant() && b.is_constant();
    const Partition planes{constants ? std::min<std::int64_t>(length, 1) : length, comm_->size()};
    planes.for_each_batch(comm_->rank(), 1 + rows_per_batch / (1 + plane), compare_planes);
  }

  /// Reports a record, given each rank's part of its difference.
  void conclude(const std::string& name, RecordDifference difference,
                const std::function<std::string(std::uint64_t)>& place) {
    difference.reduce(*comm_);
    const auto [apart, magnitude, where] = difference;
    if (apart == 0) {
      say(name, "identical", false);
      return;
    }
    say(name, fmt::format("{:.3e} ({:.3e} relative) at {}", apart, apart / magnitude, place(where)),
        apart > tolerance_ * magnitude);
  }

  const Communicator* comm_;
  const FileIteration* a_;
  const FileIteration* b_;
  double tolerance_;
  std::string prefix_;
  Comparison* result_;
};

}  // namespace

Comparison compare_files(const Communicator& comm, const std::filesystem::path& a,
                         const std::filesystem::path& b, double tolerance) {
  const auto in_a = FileIteration::open(comm, a);
  const auto in_b = FileIteration::open(comm, b);
  Comparison result{true, {}};
  bool found_records = false;
  if (in_a.size() == 1 && in_b.size() == 1) {
    found_records =
        Comparer(comm, in_a.begin()->second, in_b.begin()->second, tolerance, "", result).run();
  } else {
    for (const auto& [step, side] : in_a) {
      const std::string name = fmt::format("iteration {}", step);
      if (!in_b.contains(step)) {
        add_line(result, name, "only in " + a.string(), true);
      } else if (Comparer(comm, side, in_b.at(step), tolerance, name + ": ", result).run()) {
        found_records = true;
      }
    }
    for (const auto& [step, side] : in_b) {
      if (in_a.contains(step)) continue;
      add_line(result, fmt::format("iteration {}", step), "only in " + b.string(), true);
    }
  }
  if (result.same && !found_records) {
    throw InputError(fmt::format("{} and {} have no particles and no meshes to compare", a.string(),
                                 b.string()));
  }
  result.text += result.same ? "SAME\n" : "DIFFERENT\n";
  return result;
}

}  // namespace godwit
