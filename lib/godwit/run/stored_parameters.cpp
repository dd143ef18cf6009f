#include "godwit/run/stored_parameters.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <utility>

#include "godwit/config/text.hpp"
#include "godwit/run/same_problem.hpp"

namespace godwit {
namespace {

/// A list inside a list is one word, as in "reflect/absorb".
std::string as_word(const Node& item) {
  std::string word = item.text;
  for (const Node& part : item.children) word += (word.empty() ? "" : "/") + part.text;
  return word;
}

/// A scalar or a list of them becomes integers, reals, or one string of words with spaces between.
void write_parameter(hid_t group, const std::string& name, const Node& value) {
  std::vector<std::string> words;
  std::vector<std::int64_t> integers;
  std::vector<double> reals;
  for (const Node& item : value.kind == Node::Kind::list ? value.children : std::list{value}) {
    words.push_back(as_word(item));
    if (const auto real = parse_real(item.text); real && !item.quoted) reals.push_back(*real);
    // A resolved config spells every real with a point.
    if (const auto integer = parse_integer(item.text);
        integer && item.text.find('.') == std::string::npos) {
      integers.push_back(*integer);
    }
  }
  if (reals.size() < words.size()) {
    h5::set_text(group, name, fmt::format("{}", fmt::join(words, " ")));
  } else if (integers.size() < words.size()) {
    h5::set_numbers(group, name, reals);
  } else {
    h5::set_numbers(group, name, integers);
  }
}

void write_parameters(hid_t group, const std::string& prefix, const Node& map) {
  for (const Node& value : map.children) {
    const Node& first = value.children.empty() ? value : value.children.front();
    if (value.kind == Node::Kind::map) {
      write_parameters(group, prefix + value.key + '.', value);
    } else if (first.kind != Node::Kind::map && !as_word(first).empty()) {  // not particles.list
      write_parameter(group, prefix + value.key, value);
    }
  }
}

}  // namespace

std::function<void(hid_t)> with_parameters(const Node& config,
                                           std::function<void(hid_t)> annotate) {
  return [parameters = physics(config), annotate = std::move(annotate)](hid_t file) {
    if (annotate) annotate(file);
    write_parameters(h5::create_group(file, "parameters"), "", parameters);
  };
}

void require_intact_parameters(hid_t file) {
  if (!h5::exists(file, "parameters")) return;
  // HDF5 verifies each attribute as it loads it.
  const auto skip = [](hid_t, const char*, const H5A_info_t*, void*) { return 0; };
  h5::check(H5Aiterate2(h5::open(file, "parameters"), H5_INDEX_NAME, H5_ITER_INC, nullptr, skip,
                        nullptr));
}

}  // namespace godwit
