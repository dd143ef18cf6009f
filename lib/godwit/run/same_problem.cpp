#include "godwit/run/same_problem.hpp"

#include <fmt/format.h>

#include "godwit/config/text.hpp"

namespace godwit {
namespace {

Node* find_in(Node& config, const char* section, const char* key) {
  Node* map = config.find(section);
  return map != nullptr ? map->find(key) : nullptr;
}

std::string describe_value(const Node& config, const std::string& dotted_key) {
  const Node& value = config.nearest(dotted_key);
  if (!dotted_key.ends_with(value.key) || value.key.empty()) return "not set";
  const std::string yaml = to_yaml(value);
  return excerpt(std::string_view(yaml).substr(0, yaml.size() - 1));
}

}  // namespace

Node physics(Node config) {
  for (const char* section : {"exchange", "gpu", "balance", "output", "checkpoint", "expect"}) {
    config.erase(section);
  }
  if (Node* time = config.find("time")) time->erase("wall_limit");
  if (Node* domain = config.find("domain")) domain->erase("ranks");
  if (Node* md = config.find("md")) md->erase("skin");
  return config;
}

bool same_problem(const Node& config, const Node& other) {
  return !first_difference(physics(config), physics(other));
}

std::optional<std::string> restart_conflict(const Node& config, const Node& stored) {
  Node mine = physics(config);
  Node theirs = physics(stored);
  for (const auto& [section, key] : {std::pair("time", "steps"), std::pair("particles", "file"),
                                     std::pair("flow", "file"), std::pair("plasma", "file")}) {
    const Node* my_value = find_in(mine, section, key);
    Node* their_value = find_in(theirs, section, key);
    if (my_value != nullptr && their_value != nullptr) *their_value = *my_value;
  }
  const auto key = first_difference(mine, theirs);
  if (!key) return std::nullopt;
  return fmt::format("{}: {}: is {}, but {} there", mine.nearest(*key).origin, *key,
                     describe_value(mine, *key), describe_value(theirs, *key));
}

}  // namespace godwit
