#include "godwit/io/compare.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <set>

#include "godwit/io/compare_attributes.hpp"
#include "godwit/io/compare_values.hpp"
#include "godwit/io/derived.hpp"

namespace godwit {
namespace {

using Strings = std::vector<std::string>;

void add_line(Comparison& result, const std::string& name, const std::string& finding,
              bool differs) {
  result.text += fmt::format("{:<36} {}{}\n", name, finding, differs ? "  DIFFERS" : "");
  result.same = result.same && !differs;
}

/// Compares an iteration of one file with an iteration of the other. Every call is collective.
class Comparer {
 public:
  /// Adds its lines to `result`, each starting with `prefix`.
  Comparer(const Communicator& comm, const ComparedFile& a, const ComparedFile& b, double tolerance,
           std::string prefix, Comparison& result)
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
      for (const std::string& name : common("particles/", {species_a, species_b})) {
        compare_species(name, name);
      }
    }

    const auto meshes = [](const OpenPmdFile& file) {
      const auto path = file.meshes_path();
      return path ? file.components(*path) : Strings{};
    };
    const Strings meshes_a = (*a_)(meshes);
    const Strings meshes_b = (*b_)(meshes);
    compare_meshes(meshes_a, meshes_b);
    return species_a.size() + species_b.size() + meshes_a.size() + meshes_b.size() > 0;
  }

 private:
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

  /// The names that both files have. Reports the others, but for derived records in `groups`.
  Strings common(const std::string& prefix, const std::array<Strings, 2>& names,
                 const std::array<std::string, 2>& groups = {}) {
    Strings both;
    for (const int side : {0, 1}) {
      const ComparedFile& file = side == 0 ? *a_ : *b_;
      for (const std::string& name : names[side]) {
        if (std::ranges::find(names[1 - side], name) != names[1 - side].end()) {
          if (side == 0) both.push_back(name);
          continue;
        }
        const auto is_derived = [&](const OpenPmdFile& opened) {
          const h5::Handle record = h5::open(opened.root(), groups[side] + '/' + record_of(name));
          return h5::has_attribute(record, derived_mark);
        };
        if (!groups[side].empty() && file(is_derived)) continue;
        say(prefix + name, "only in " + file.name(), true);
      }
    }
    return both;
  }

  /// Some components of a species in one file.
  struct Lists {
    std::int64_t count;  // of particles
    std::optional<ComparedValues> id;
    std::vector<ComparedValues> others;
  };

  static Lists open_lists(const ComparedFile& side, const std::string& group,
                          const Strings& paths) {
    return side([&](const OpenPmdFile& file) {
      std::vector<Component> components;
      for (const std::string& path : paths) components.push_back(file.component(group, path));
      // If all of those are constants, only a record that the other file lacks has the count.
      if (std::ranges::all_of(components, &Component::fits_any_length)) {
        for (const std::string& path : file.components(group)) {
          components.push_back(file.component(group, path));
        }
      }
      Lists lists{particle_count(components), {}, {}};
      for (std::size_t k = 0; k < paths.size(); ++k) {
        const ComparedValues values{&side, components[k], lists.count};
        if (paths[k] == "id") lists.id.emplace(values);
        if (paths[k] != "id") lists.others.push_back(values);
      }
      return lists;
    });
  }

  void report(const std::string& name, const IdMatching& matching) {
    for (const int side : {0, 1}) {
      const IdMatching::Faults& faults = matching.faults()[side];
      const std::string& file = (side == 0 ? a_ : b_)->name();
      if (const auto id = faults.least_doubled) {
        say(name, fmt::format("id {} is doubled in {}", *id, file), true);
      }
      if (const auto id = faults.least_unmatched) {
        say(name, fmt::format("{} only in {}, the first with id {}", faults.unmatched, file, *id),
            true);
      }
    }
  }

  void compare_species(const std::string& name_a, const std::string& name_b) {
    const std::string label = "particles/" + name_a;
    const auto group_a = (*a_)([&](const OpenPmdFile& file) { return file.species_path(name_a); });
    const auto group_b = (*b_)([&](const OpenPmdFile& file) { return file.species_path(name_b); });
    compare_attributes_of(label, OpenPmdObject::species, group_a, group_b);
    const Strings in_a = (*a_)([&](const OpenPmdFile& file) { return file.components(group_a); });
    const Strings in_b = (*b_)([&](const OpenPmdFile& file) { return file.components(group_b); });
    const Strings paths = common(label + '/', {in_a, in_b}, {group_a, group_b});
    const Lists a = open_lists(*a_, group_a, paths);
    const Lists b = open_lists(*b_, group_b, paths);

    std::optional<IdMatching> matching;
    if (a.id) {
      report(label + "/id", matching.emplace(*comm_, *a.id, *b.id));
    } else if (a.count != b.count) {
      say(label, fmt::format("{} and {} particles", a.count, b.count), true);
    }
    std::map<std::string, RecordDifference> records;
    for (std::size_t c = 0; c < a.others.size(); ++c) {
      RecordDifference& difference = records[record_of(a.others[c].component.path())];
      if (matching) {
        matching->compare(a.others[c], b.others[c], difference);
      } else {
        compare_by_place(*comm_, a.others[c], b.others[c], difference);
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

  void compare_meshes(const Strings& in_a, const Strings& in_b) {
    const auto group = [](const OpenPmdFile& file) {
      return file.meshes_path().value_or("") + '/';
    };
    const std::string group_a = (*a_)(group);
    const std::string group_b = (*b_)(group);
    const Strings components = common("meshes/", {in_a, in_b}, {group_a, group_b});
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
      compare_by_place(*comm_, {a_, a, a.size()}, {b_, b, b.size()}, part);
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
  const ComparedFile* a_;
  const ComparedFile* b_;
  double tolerance_;
  std::string prefix_;
  Comparison* result_;
};

}  // namespace

Comparison compare_files(const Communicator& comm, const std::filesystem::path& a,
                         const std::filesystem::path& b, double tolerance) {
  const auto in_a = ComparedFile::open(comm, a);
  const auto in_b = ComparedFile::open(comm, b);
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
