#pragma once

#include "godwit/run/problem.hpp"

namespace godwit {

/// Collective. Grows or shrinks a problem to the largest whose fullest block, on so many ranks,
/// needs at most `bytes_per_rank`. The grid keeps its proportions, the size of its cells and its
/// particles per cell. The result's config has plain numbers, and no `expect` section.
/// Throws `InputError` if the problem cannot be scaled, or if no size fits.
Problem fit_to_memory(const Communicator& comm, const Problem& problem, int ranks,
                      double bytes_per_rank, const std::vector<ModelEntry>& models);

/// Bytes, from a number with or without a unit: "80GB", "1.5 TiB" or "4e9".
std::optional<double> parse_bytes(std::string_view text);

/// A number above 0 and at most 1, from "0.8" or "80%".
std::optional<double> parse_share(std::string_view text);

}  // namespace godwit
