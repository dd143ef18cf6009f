#include "godwit/config/section.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "godwit/comm/errors.hpp"
#include "godwit/config/parse.hpp"
#include "godwit/config/text.hpp"

namespace godwit {
namespace {

using Kind = Node::Kind;

/// Puts a value into its entry in the resolved config. The entry keeps its key and its origin.
void record(Node& entry, Node value) {
  entry.kind = value.kind;
  entry.text = std::move(value.text);
  entry.quoted = value.quoted;
  entry.children = std::move(value.children);
  for (Node& item : entry.children) {
    item.origin = entry.origin;
    for (Node& inner : item.children) inner.origin = entry.origin;
  }
}

/// Starts the record of a map or a list, with a null for each of its values.
void start_record(Node& entry, Kind kind, const Node& parsed) {
  if (entry.kind != Kind::null) return;
  entry.kind = kind;
  for (const Node& value : parsed.children) {
    Node& unread = entry.add(value.key, {});
    unread.origin = value.origin;
    unread.overridden = value.overridden;
    unread.is_default = true;  // until a getter finds otherwise
  }
}

bool is_map_or_null(const Node& node) { return node.kind == Kind::map || node.kind == Kind::null; }

/// Turns a function that spells one value into one that spells a list of them.
template <class Spell>
auto spell_each(Spell spell) {
  return [spell](const auto& values) {
    Node list = Node::list();
    for (const auto& value : values) list.add(spell(value));
    return list;
  };
}

template <class T, class Parse>
std::vector<T> parse_each(const ConfigValue& list, const Parse& parse) {
  std::vector<T> values;
  for (const ConfigValue& item : list.items()) values.push_back(static_cast<T>(parse(item)));
  return values;
}

template <class T, class Parse>
std::array<T, 3> parse_triple(const ConfigValue& list, const Parse& parse) {
  if (list.node->kind != Kind::list || list.node->children.size() != 3) {
    list.expected("a list of three, as in [x, y, z]");
  }
  const std::vector<T> values = parse_each<T>(list, parse);
  return {values[0], values[1], values[2]};
}

/// Runs a read of the file as it is without the overrides. That need not be a valid config: a read
/// that fails records nothing, and so shows as a difference from the config that is run.
void try_on_file(const std::function<void()>& read) {
  try {
    read();
  } catch (const InputError&) {
    return;
  }
}

void refuse_unused_below(const Node& parent, const std::string& path) {
  for (const Node& child : parent.children) {
    const bool in_map = parent.kind == Kind::map;
    const ConfigValue value{&child, path + (in_map && !path.empty() ? "." : "") + child.key};
    if (child.kind == Kind::null) value.fail("has no effect with the other settings; remove it");
    refuse_unused_below(child, value.path);
  }
}

}  // namespace

struct Section::Trees {
  Trees(Node parsed, const Names& overrides)
      : file(std::move(parsed)),
        overridden(std::accumulate(overrides.begin(), overrides.end(), file, with_override)) {
    resolved.origin = file.origin;
  }

  const Node file;
  const Node overridden;
  Node resolved_file;
  Node resolved;
};

Section::Map::Map(const Node& from, Node& record) : parsed(&from), resolved(&record) {
  start_record(record, Kind::map, from);
}

Node& Section::Map::entry(std::string_view key) const {
  if (Node* found = resolved->find(key)) return *found;
  Node& added = resolved->add(std::string(key), {});
  added.origin = resolved->origin;
  added.is_default = true;
  return added;
}

// The record comes first: it lacks the keys that were dropped, and has the expanded shorthands.
const Node* Section::Map::given(std::string_view key) const {
  const Node* recorded = resolved->find(key);
  return recorded != nullptr && recorded->kind == Kind::null ? parsed->find(key) : recorded;
}

std::optional<Section::Map> Section::Map::inner(std::string_view key) const {
  static const Node absent;
  const Node* value = resolved->find(key) != nullptr ? parsed->find(key) : nullptr;
  if (value != nullptr && !is_map_or_null(*value)) return std::nullopt;
  return Map(value != nullptr ? *value : absent, entry(key));
}

Section::Section(Node file, const Names& overrides, const Names& keys)
    : trees_(std::make_shared<Trees>(std::move(file), overrides)),
      map_(trees_->overridden, trees_->resolved) {
  if (!overrides.empty()) file_.emplace(trees_->file, trees_->resolved_file);
  check_keys(keys);
}

Section::Section(std::shared_ptr<Trees> trees, Map map, std::optional<Map> file, std::string path)
    : trees_(std::move(trees)), map_(map), file_(file), path_(std::move(path)) {}

void Section::check_keys(const Names& keys) const {
  for (const Node& value : map_.parsed->children) {
    if (std::ranges::find(keys, value.key) == keys.end()) {
      refuse(value.key, "unknown key; " + suggest(value.key, keys));
    }
  }
  map_.resolved->children.remove_if([&](const Node& entry) {
    return entry.overridden && map_.given(entry.key)->kind == Kind::null;
  });
}

std::string Section::path_of(std::string_view key) const {
  return fmt::format("{}{}{:.60}", path_, path_.empty() || key.empty() ? "" : ".", key);
}

std::string Section::locate(std::string_view dotted_key) const {
  return fmt::format("{}: {}", resolved().nearest(dotted_key).origin, path_of(dotted_key));
}

void Section::refuse(std::string_view key, std::string_view why) const {
  const Node* entry = resolved().find(key);
  ConfigValue{entry != nullptr ? entry : &resolved(), path_of(key)}.fail(why);
}

void Section::refuse_unused() const { refuse_unused_below(resolved(), path_); }

bool Section::has(std::string_view key) const {
  Node* entry = map_.resolved->find(key);
  // The caller may act on the answer, so leaving this key out need not mean the same.
  if (entry != nullptr) entry->is_default = false;
  return entry != nullptr;
}

bool Section::given_by_user(std::string_view key) const {
  const Node* value = map_.parsed->find(key);
  return value != nullptr && value->kind != Kind::null;
}

// Once `has` has found a key that only an override gives, the file has no default for that key.
bool Section::read_in_file(std::string_view key) const {
  const Node* entry = resolved().find(key);
  return file_ && (entry == nullptr || entry->is_default || file_->given(key) != nullptr);
}

Section Section::section(std::string_view key, const Names& keys) const {
  const std::optional<Map> inner = map_.inner(key);
  if (!inner) {
    ConfigValue{map_.given(key), path_of(key)}.expected(
        fmt::format("a map with keys among {}", fmt::join(keys, ", ")));
  }
  Section result(trees_, *inner, read_in_file(key) ? file_->inner(key) : std::nullopt,
                 path_of(key));
  result.check_keys(keys);
  return result;
}

std::vector<Section> Section::items(std::string_view key, const Names& keys) const {
  if (!has(key)) refuse(key, "is required, but missing");
  const auto maps_in = [&](const Map& map) {
    const ConfigValue list{map.parsed->find(key), path_of(key)};
    if (list.node->kind != Kind::list) list.expected("a list");
    start_record(map.entry(key), Kind::list, *list.node);
    auto entry = map.entry(key).children.begin();
    std::vector<Map> maps;
    for (const Node& item : list.node->children) {
      if (!is_map_or_null(item)) {
        ConfigValue{&item, fmt::format("{}[{}]", list.path, maps.size())}.expected(
            fmt::format("a map with keys among {}", fmt::join(keys, ", ")));
      }
      maps.emplace_back(item, *entry++);
    }
    return maps;
  };
  std::vector<Map> in_file;
  if (file_ && file_->given(key) != nullptr) try_on_file([&] { in_file = maps_in(*file_); });
  std::vector<Section> sections;
  for (const Map& map : maps_in(map_)) {
    const std::size_t k = sections.size();
    sections.push_back({trees_, map, k < in_file.size() ? std::optional(in_file[k]) : std::nullopt,
                        fmt::format("{}[{}]", path_of(key), k)});
    sections.back().check_keys(keys);
  }
  return sections;
}

std::map<std::string, Section> Section::named(std::string_view key, const Names& keys) const {
  constexpr std::size_t most = 64;
  Names names;
  if (const Node* map = map_.parsed->find(key)) {
    if (!is_map_or_null(*map)) {
      ConfigValue{map, path_of(key)}.expected("a map from names to their settings");
    }
    for (const Node& entry : map->children) names.push_back(entry.key);
  }
  if (names.size() > most) refuse(key, fmt::format("may have at most {} entries", most));
  const Section all = section(key, names);
  std::map<std::string, Section> sections;
  for (const std::string& name : names) {
    if (!all.has(name)) continue;
    if (name.empty() || name.size() > most ||
        name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_") != std::string::npos) {
      all.refuse(name, fmt::format("a name is up to {} of a-z, 0-9, - and _", most));
    }
    sections.emplace(name, all.section(name, keys));
  }
  return sections;
}

template <class T, class Parse, class Spell>
T Section::read(std::string_view key, const std::optional<T>& fallback, const Parse& parse,
                const Spell& spell) const {
  const auto read_from = [&](const Map& map) {
    if (map.given(key) == nullptr) {
      if (!fallback) refuse(key, "is required, but missing");
      record(map.entry(key), spell(*fallback));
    }
    T value = parse(ConfigValue{map.given(key), path_of(key)});
    Node& entry = map.entry(key);
    record(entry, spell(value));
    entry.is_default &= value == fallback;
    return value;
  };
  if (read_in_file(key)) try_on_file([&] { read_from(*file_); });
  return read_from(map_);
}

std::int64_t Section::integer(std::string_view key, Limits limits,
                              std::optional<std::int64_t> fallback) const {
  const auto parse = [&](const ConfigValue& value) { return value.integer(limits); };
  return read(key, fallback, parse, Node::integer);
}

Int3 Section::integers(std::string_view key, Limits limits, std::optional<Int3> fallback) const {
  const auto parse = [&](const ConfigValue& list) {
    return parse_triple<int>(list, [&](const ConfigValue& item) { return item.integer(limits); });
  };
  return read(key, fallback, parse, spell_each(Node::integer));
}

std::vector<int> Section::integer_list(std::string_view key, Limits limits, std::string_view form,
                                       std::size_t length) const {
  const auto parse = [&](const ConfigValue& list) {
    if (list.node->kind != Kind::list || list.node->children.size() != length) list.expected(form);
    return parse_each<int>(list, [&](const ConfigValue& item) { return item.integer(limits); });
  };
  return read<std::vector<int>>(key, {}, parse, spell_each(Node::integer));
}

bool Section::flag(std::string_view key, bool fallback) const {
  return read<bool>(key, fallback, std::mem_fn(&ConfigValue::flag), Node::boolean);
}

double Section::real(std::string_view key, Sign sign, std::optional<double> fallback) const {
  const auto parse = [&](const ConfigValue& value) { return value.real(sign); };
  return read(key, fallback, parse, Node::real);
}

Real3 Section::reals(std::string_view key, Sign sign, std::optional<Real3> fallback) const {
  const auto parse = [&](const ConfigValue& list) {
    return parse_triple<double>(list, [&](const ConfigValue& item) { return item.real(sign); });
  };
  return read(key, fallback, parse, spell_each(Node::real));
}

Real3 Section::real_per_axis(std::string_view key, Sign sign, double fallback) const {
  const auto number = [&](const ConfigValue& item) { return item.real(sign); };
  const auto parse = [&](const ConfigValue& value) {
    if (value.node->kind == Kind::list) return parse_triple<double>(value, number);
    return Real3{number(value), number(value), number(value)};
  };
  const auto spell = [](const Real3& v) {
    return v[0] == v[1] && v[1] == v[2] ? Node::real(v[0]) : spell_each(Node::real)(v);
  };
  return read<Real3>(key, Real3{fallback, fallback, fallback}, parse, spell);
}

std::string Section::text(std::string_view key, const std::optional<std::string>& fallback) const {
  return read(key, fallback, std::mem_fn(&ConfigValue::text), Node::string);
}

std::string Section::path(std::string_view key, const std::optional<std::string>& fallback) const {
  std::string result = text(key, fallback);
  if (result == "~" || result.starts_with("~/")) {
    refuse(key, "only a shell expands ~; write the path out");
  }
  return result;
}

double Section::duration(std::string_view key) const {
  return read<double>(key, {}, std::mem_fn(&ConfigValue::duration), Node::real);
}

std::vector<std::uint64_t> Section::ids(std::string_view key) const {
  const auto parse = [](const ConfigValue& list) {
    return parse_each<std::uint64_t>(list, std::mem_fn(&ConfigValue::id));
  };
  const auto spell = [](std::uint64_t id) { return Node::word(std::to_string(id)); };
  return read<std::vector<std::uint64_t>>(key, {}, parse, spell_each(spell));
}

Names Section::subset(std::string_view key, const Names& names) const {
  const auto name_of = [&](const ConfigValue& item) { return names[item.choice(names)]; };
  const auto parse = [&](const ConfigValue& list) {
    return parse_each<std::string>(list, name_of);
  };
  return read<Names>(key, {}, parse, spell_each(spell_choice));
}

int Section::choice(std::string_view key, const Names& names, std::optional<int> fallback) const {
  const auto parse = [&](const ConfigValue& value) { return value.choice(names); };
  return read(key, fallback, parse, [&](int index) { return spell_choice(names[index]); });
}

Section::EndChoices Section::end_choices(std::string_view key, const Names& names,
                                         int fallback) const {
  using Ends = EndChoices::value_type;
  const auto parse_ends = [&](const ConfigValue& axis) {
    if (axis.node->kind != Kind::list) return Ends{axis.choice(names), axis.choice(names)};
    const std::vector<ConfigValue> ends = axis.items();
    if (ends.size() != 2) axis.expected("one name, or a pair as in [lower end, upper end]");
    return Ends{ends[0].choice(names), ends[1].choice(names)};
  };
  const auto parse = [&](const ConfigValue& value) {
    if (is_map_or_null(*value.node)) value.expected("a value or a list");
    if (value.node->kind == Kind::list) return parse_triple<Ends>(value, parse_ends);
    return EndChoices{parse_ends(value), parse_ends(value), parse_ends(value)};
  };
  const auto spell_end = [&](int index) { return spell_choice(names[index]); };
  const auto spell_ends = [&](const Ends& ends) {
    return ends[0] == ends[1] ? spell_end(ends[0]) : spell_each(spell_end)(ends);
  };
  const Ends both{fallback, fallback};
  return read<EndChoices>(key, EndChoices{both, both, both}, parse, spell_each(spell_ends));
}

void Section::respell(std::string_view key, const std::string& text) const {
  Node& entry = map_.entry(key);
  if (file_ && text_at(*file_->resolved, key) == entry.text) file_->entry(key).text = text;
  entry.text = text;
}

void Section::replace_default(std::string_view key, const Real3& values) const {
  const Node list = spell_each(Node::real)(values);
  record(map_.entry(key), list);
  if (file_ && file_->entry(key).is_default) record(file_->entry(key), list);
}

void Section::expand(const std::string& shorthand, const std::string& meaning,
                     const std::function<Node(const Section&)>& convert) const {
  const auto expand_in = [&](const Map& map) {
    record(map.entry(shorthand), convert(Section(trees_, map, std::nullopt, path_)));
    map.entry(shorthand).key = meaning;
    map.entry(meaning).is_default = true;  // until its getter finds otherwise
  };
  if (file_ && file_->given(shorthand) != nullptr && file_->given(meaning) == nullptr) {
    try_on_file([&] { expand_in(*file_); });
  }
  if (has(shorthand) && one_of({meaning, shorthand}) == shorthand) expand_in(map_);
}

std::string Section::one_of(const Names& keys) const {
  const auto overridden = [&](const std::string& key) {
    return has(key) && map_.entry(key).overridden;
  };
  const bool any_overridden = std::ranges::any_of(keys, overridden);
  Names given;
  for (const std::string& key : keys) {
    if (any_overridden && !overridden(key)) map_.resolved->erase(key);
    if (has(key)) given.push_back(key);
  }
  if (given.empty()) refuse("", fmt::format("needs one of {}", fmt::join(keys, ", ")));
  if (given.size() > 1) refuse(given[1], fmt::format("cannot be given with {}", path_of(given[0])));
  return given.front();
}

int Section::variant(std::string_view key, const std::vector<Variant>& variants) const {
  Names names;
  for (const Variant& each : variants) names.push_back(each.name);
  const int chosen = choice(key, names, 0);
  for (int other = 0; map_.entry(key).overridden && other < std::ssize(variants); ++other) {
    for (const std::string& own : variants[other].keys) {
      if (other != chosen && has(own) && !map_.entry(own).overridden) map_.resolved->erase(own);
    }
  }
  return chosen;
}

}  // namespace godwit
