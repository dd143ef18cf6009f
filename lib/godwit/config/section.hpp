#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "godwit/config/value.hpp"
#include "godwit/domain/box.hpp"

namespace godwit {

/// Reads typed values from one map of a config. Every error is an `InputError` that names the
/// file, the line and the key. A value without a fallback is required.
///
/// The parsed config never changes. Each getter records the value that it returns, in one canonical
/// spelling, in a second tree: the *resolved config*. That tree has the keys in the user's order,
/// followed by the defaults that were used.
class Section {
 public:
  /// The top level of a parsed file, under `--set` overrides. Refuses a key not among `keys`.
  Section(Node file, const Names& overrides, const Names& keys);

  bool has(std::string_view key) const;
  /// Unlike `has`, it stays false once a getter has recorded the key's default.
  bool given_by_user(std::string_view key) const;

  /// A map inside this one. One that is absent reads as empty.
  Section section(std::string_view key, const Names& keys) const;
  /// A list of maps.
  std::vector<Section> items(std::string_view key, const Names& keys) const;

  /// A map of maps under names of the user's choice, in alphabetical order. A name is made of
  /// letters, digits, `-` and `_`, so that it is safe in any file.
  std::map<std::string, Section> named(std::string_view key, const Names& keys) const;

  std::int64_t integer(std::string_view key, Limits limits,
                       std::optional<std::int64_t> fallback = {}) const;
  Int3 integers(std::string_view key, Limits limits, std::optional<Int3> fallback = {}) const;
  /// A list of exactly `length` integers. An error shows `form`, such as "[left, right]".
  std::vector<int> integer_list(std::string_view key, Limits limits, std::string_view form,
                                std::size_t length) const;
  bool flag(std::string_view key, bool fallback) const;
  double real(std::string_view key, Sign sign, std::optional<double> fallback = {}) const;
  Real3 reals(std::string_view key, Sign sign, std::optional<Real3> fallback = {}) const;
  /// One number for all axes, or a list of three. Three equal numbers are recorded as one.
  Real3 real_per_axis(std::string_view key, Sign sign, double fallback) const;
  std::string text(std::string_view key, const std::optional<std::string>& fallback = {}) const;

  /// Text that is a path.
  std::string path(std::string_view key, const std::optional<std::string>& fallback = {}) const;
  /// A time in seconds, from a number or from one of Slurm's forms.
  double duration(std::string_view key) const;
  /// A list of particle ids, or just one.
  std::vector<std::uint64_t> ids(std::string_view key) const;
  /// A list of some of `names`, or just one.
  Names subset(std::string_view key, const Names& names) const;
  /// Replaces a text that has been read by its canonical spelling, such as an absolute path.
  void respell(std::string_view key, const std::string& text) const;
  /// Replaces the default that `reals` has recorded, by one that follows from other keys.
  void replace_default(std::string_view key, const Real3& values) const;
  /// Allows the key `shorthand` in the place of the key `meaning`. If the shorthand is given,
  /// `convert` reads it and returns the value for `meaning`, which is then read as usual.
  void expand(const std::string& shorthand, const std::string& meaning,
              const std::function<Node(const Section&)>& convert) const;

  /// An index into `names`. `on` may also be spelt `true` or `yes`, and `off` likewise.
  int choice(std::string_view key, const Names& names, std::optional<int> fallback = {}) const;
  /// A choice for the lower and the upper end of each axis: one for all, or a list of three, each
  /// of which is one choice or a pair. A pair of equal choices is recorded as one.
  using EndChoices = std::array<std::array<int, 2>, 3>;
  EndChoices end_choices(std::string_view key, const Names& names, int fallback) const;

  /// Which of `keys` is given. One from the command line replaces one from the file.
  std::string one_of(const Names& keys) const;

  /// A choice among `variants`, each with the keys that go with it. If it was made on the command
  /// line, the file's keys for the other variants are dropped.
  struct Variant {
    std::string name;
    Names keys;
  };
  int variant(std::string_view key, const std::vector<Variant>& variants) const;

  /// "file:line: key" for a dotted key, as an error about it starts.
  std::string locate(std::string_view dotted_key) const;
  [[noreturn]] void refuse(std::string_view key, std::string_view why) const;

  /// Refuses any key, here or further down, that nothing has read.
  void refuse_unused() const;

  /// The values that have been read so far.
  const Node& resolved() const { return *map_.resolved; }
  /// What the same getters would have recorded without the overrides, or null if there are none.
  /// A value of the file that they did not read, or would have refused, is recorded as null.
  const Node* resolved_without_overrides() const { return file_ ? file_->resolved : nullptr; }

 private:
  /// A parsed map, and the record of what has been read from it. The record starts with a null for
  /// each parsed key.
  struct Map {
    Map(const Node& from, Node& record);
    /// The record of a key. It is added if it is missing.
    Node& entry(std::string_view key) const;
    /// The value of a key, or null if the config does not give one.
    const Node* given(std::string_view key) const;
    /// The map under a key, unless the key has another kind of value.
    std::optional<Map> inner(std::string_view key) const;

    const Node* parsed;
    Node* resolved;
  };
  struct Trees;

  Section(std::shared_ptr<Trees> trees, Map map, std::optional<Map> file, std::string path);
  /// Refuses unknown keys, and then drops those that `--set KEY=null` removes.
  void check_keys(const Names& keys) const;
  /// Whether to repeat the read of a key on the file without the overrides.
  bool read_in_file(std::string_view key) const;
  /// The body of every getter of a value: `parse` checks a node and converts it, and `spell` is its
  /// inverse.
  template <class T, class Parse, class Spell>
  T read(std::string_view key, const std::optional<T>& fallback, const Parse& parse,
         const Spell& spell) const;
  std::string path_of(std::string_view key) const;

  std::shared_ptr<Trees> trees_;  // what the maps point into
  Map map_;
  std::optional<Map> file_;  // the same map without the overrides, if there are any
  std::string path_;
};

}  // namespace godwit
