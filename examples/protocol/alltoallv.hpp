#pragma once

#include <godwit/comm/exchange.hpp>
#include <vector>

/// `main` hands these to Godwit, and `scripts/simulate --add` looks for a function of this name.
std::vector<godwit::Protocol> added_protocols();
