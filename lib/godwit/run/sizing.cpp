#include "godwit/run/sizing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "godwit/comm/errors.hpp"
#include "godwit/config/text.hpp"
#include "godwit/io/memory.hpp"
#include "godwit/run/overview.hpp"

namespace godwit {
namespace {

Node* find_key(Node& config, const char* section, const char* key) {
  Node* map = config.find(section);
  return map != nullptr ? map->find(key) : nullptr;
}

/// Replaces item k of a list by `change(k, item)`, if the config has that list.
template <class Change>
void change_list(Node& config, const char* section, const char* key, const Change& change) {
  Node* list = find_key(config, section, key);
  if (list == nullptr) return;
  int k = 0;
  for (Node& item : list->children) item = change(k++, parse_real(item.text).value());
}

double fullest_block_bytes(const Problem& problem) {
  return Overview(problem, problem.initial_blocks()).most_bytes;
}

/// The problem's grid in the same proportions, with about `longest` cells along its longest axis.
Real3 scaled_cells(const Problem& problem, std::int64_t longest) {
  const Domain& domain = problem.domain;
  const double factor = static_cast<double>(longest) / std::ranges::max(domain.box().upper);
  const double unit = problem.model_name == "prk" ? 2 : 1;  // Its grid has an even side.
  return per_axis([&](int d) {
    const double scaled = unit * std::round(domain[d].cells * factor / unit);
    return domain[d].cells == 1 ? 1.0 : std::max(scaled, 2.0);
  });
}

Node scaled_config(const Problem& problem, const Real3& cells) {
  const Domain& domain = problem.domain;
  const Real3 growth = per_axis([&](int d) { return cells[d] / domain[d].cells; });
  const Real3 upper =
      per_axis([&](int d) { return domain[d].lower + cells[d] * domain[d].cell_size(); });

  Node config = problem.config;
  config.erase("expect");
  change_list(config, "domain", "cells",
              [&](int d, double) { return Node::integer(std::llround(cells[d])); });
  change_list(config, "domain", "upper", [&](int d, double) { return Node::real(upper[d]); });
  if (Node* count = find_key(config, "particles", "count")) {
    const double scaled = parse_real(count->text).value() * growth[0] * growth[1] * growth[2];
    count->text = fmt::format("{:.0f}", scaled);
  }
  // Where the particles start grows with the domain.
  for (const char* place : {"lower", "upper", "center"}) {
    change_list(config, "particles", place, [&](int d, double x) {
      return Node::real(std::min(domain[d].lower + (x - domain[d].lower) * growth[d], upper[d]));
    });
  }
  change_list(config, "particles", "sigma",
              [&](int d, double sigma) { return Node::real(sigma * growth[d]); });
  change_list(config, "prk", "patch", [&](int k, double cell) {  // [left, right, bottom, top]
    const double edge = (cell + k % 2) * cells[0] / domain[0].cells;
    return Node::integer(std::llround(k % 2 == 0 ? std::floor(edge) : std::ceil(edge) - 1));
  });
  if (Node* md = config.find("md")) {
    for (const char* corner : {"lower", "upper"}) {
      change_list(*md, "droplet", corner, [&](int d, double cell) {
        return Node::integer(std::llround(cell * growth[d]));
      });
    }
  }
  return config;
}

}  // namespace

Problem fit_to_memory(const Communicator& comm, const Problem& problem, int ranks,
                      double bytes_per_rank, const std::vector<ModelEntry>& models) {
  for (const char* key : {"list", "file"}) {
    const Node* source = problem.config.find("particles");
    if (source == nullptr || source->find(key) == nullptr) continue;
    throw InputError(problem.locate(fmt::format("particles.{}", key)) +
                     ": --fill cannot scale particles that are given one by one");
  }
  if (problem.domain.box().volume() == 1) {
    throw InputError(problem.locate("domain.cells") + ": --fill cannot scale a grid of one cell");
  }
  if (const Node* domain = problem.config.find("domain");
      domain != nullptr && domain->find("ranks") != nullptr && problem.ranks != ranks) {
    throw InputError(fmt::format("{}: is a grid of {} ranks, but the problem is to be sized for {}",
                                 problem.locate("domain.ranks"), problem.ranks, ranks));
  }
  const auto scaled = [&](std::int64_t longest) {
    const std::string name = fmt::format("--fill, with {} cells along the longest axis", longest);
    const Node config = scaled_config(problem, scaled_cells(problem, longest));
    return read_problem(comm, {name, to_yaml(config), {}}, ranks, models);
  };

  // The search starts at the given size, or at one that has a cell for each rank.
  std::int64_t start = std::ranges::max(problem.domain.box().upper);
  const auto volume = [](const Real3& cells) { return cells[0] * cells[1] * cells[2]; };
  while (volume(scaled_cells(problem, start)) < ranks) start *= 2;

  // Memory grows with the grid, so bisection finds the largest size that fits. A config that is
  // refused has passed a limit: an upper one if it is larger than the start, else a lower one.
  const auto too_large = [&](std::int64_t longest) {
    try {
      return fullest_block_bytes(scaled(longest)) > bytes_per_rank;
    } catch (const InputError&) {
      return longest > start;
    }
  };
  std::int64_t fits = 1;
  std::int64_t exceeds = start;
  for (; !too_large(exceeds); exceeds *= 2) fits = exceeds;
  while (exceeds - fits > 1) {
    const std::int64_t middle = (fits + exceeds) / 2;
    (too_large(middle) ? exceeds : fits) = middle;
  }
  // If a limit and not the memory has ended the search, one of these two reads says which.
  const double next_bytes = fullest_block_bytes(scaled(exceeds));
  if (fits == 1) {
    throw InputError(fmt::format("--fill: allows a rank {}, but the smallest grid needs {}",
                                 format_bytes(bytes_per_rank), format_bytes(next_bytes)));
  }
  return scaled(fits);
}

std::optional<double> parse_bytes(std::string_view text) {
  std::string number = normalized(text);
  double unit = 1;
  if (number.ends_with('b')) {
    const bool binary = number.ends_with("ib");
    number.resize(number.size() - (binary ? 2 : 1));
    const std::size_t prefix = std::string_view("kmgtp").find(number.empty() ? '0' : number.back());
    if (prefix != std::string_view::npos) {
      unit = std::pow(binary ? 1024.0 : 1000.0, static_cast<double>(prefix + 1));
      number.pop_back();
    } else if (binary) {
      return std::nullopt;
    }
  }
  const double bytes = parse_real(normalized(number)).value_or(0) * unit;
  return std::isfinite(bytes) && bytes > 0 ? std::optional(bytes) : std::nullopt;
}

std::optional<double> parse_share(std::string_view text) {
  const bool percent = text.ends_with('%');
  text.remove_suffix(percent ? 1 : 0);
  const double share = parse_real(normalized(text)).value_or(0) / (percent ? 100 : 1);
  return share > 0 && share <= 1 ? std::optional(share) : std::nullopt;
}

}  // namespace godwit
