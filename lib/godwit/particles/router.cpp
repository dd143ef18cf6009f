#include "godwit/particles/router.hpp"

#include <algorithm>
#include <array>

#include "godwit/device/loops.hpp"

namespace godwit {
namespace {

/// A bin is a place plus this, which makes the first bin 0.
constexpr int bin_offset = -Route::lost;

struct Count {
  KOKKOS_INLINE_FUNCTION void operator()(std::int64_t first, std::int64_t last) const {
    for (std::int64_t chunk = first; chunk < last; chunk += chunk_size) {
      const int length = chunk_length(chunk, last);
      std::array<int, chunk_size> bins{};
      for (int j = 0; j < length; ++j) {
        bins[j] = place(particles.position(leavers[chunk + j])) + bin_offset;
      }
      // One atomic operation for each bin in the chunk, since threads contend for the same few.
      for (std::uint64_t left = ~std::uint64_t{0} >> (64 - length); left != 0;) {
        const int bin = bins[portable::countr_zero(left)];
        std::uint64_t same = 0;
        for (std::int64_t j = 0; j < length; ++j) {
          same |= static_cast<std::uint64_t>(bins[j] == bin) << j;
        }
        left &= ~same;
        issue_tickets(chunk, same, bin);
      }
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION int place(const Real3& x) const {
    if (domain.contains(x)) return find_owner(cuts, domain.cell(x));
    return domain.lost(x) ? Route::lost : Route::absorbed;
  }

  KOKKOS_FORCEINLINE_FUNCTION void issue_tickets(std::int64_t chunk, std::uint64_t members,
                                                 int bin) const {
    std::int64_t number = fetch_add<std::int64_t>(counts[bin], portable::popcount(members));
    if (number == 0) routes[fetch_add<std::int64_t>(counts.back(), 1)].place = bin - bin_offset;
    for (; members != 0; members &= members - 1) {
      tickets[chunk + portable::countr_zero(members)] = {number++, bin};
    }
  }

  Columns particles;
  std::span<const std::int64_t> leavers;
  Domain domain;
  std::span<const Cut> cuts;
  std::span<std::int64_t> counts;
  std::span<Route> routes;
  std::span<Router::Ticket> tickets;
};

}  // namespace

Router::Router(const Domain& domain, const Decomposition& blocks)
    : domain_(domain),
      cuts_("cuts", blocks.cuts()),
      counts_("leavers per bin", std::vector<std::int64_t>(blocks.ranks() + bin_offset + 1)),
      starts_("bin starts", counts_.size()),
      tickets_("tickets"),
      routes_("routes", host_transport, counts_.size()) {
  tickets_.reserve(1);
}

std::span<const Route> Router::pack(const Particles& particles, std::int64_t leavers,
                                    std::span<double> records) {
  if (leavers == 0) return {};
  tickets_.reserve(leavers);
  const Columns columns = particles.columns();
  const auto list = particles.leavers();
  const auto listed = particles.leaver_count().device();
  const auto counts = counts_.span();
  const auto starts = starts_.span();
  const auto tickets = tickets_.span();
  const auto routes = routes_.device();

  for_each_share("migrate:count", 0, leavers,
                 Count{columns, list, domain_, cuts_.span(), counts, routes, tickets});

  for_each(
      "migrate:plan", 1, KOKKOS_LAMBDA(std::int64_t) {
        std::int64_t first = 0;
        for (std::int64_t used = 0; used < counts.back(); ++used) {
          const int bin = routes[used].place + bin_offset;
          routes[used].first = starts[bin] = first;
          routes[used].count = counts[bin];
          first += counts[bin];
          counts[bin] = 0;
        }
        routes[counts.back()].count = 0;
        counts.back() = 0;
        listed[0] = 0;
      });

  for_each(
      "migrate:pack", leavers, KOKKOS_LAMBDA(std::int64_t k) {
        const std::int64_t at = (starts[tickets[k].bin] + tickets[k].number) * columns.count;
        const std::int64_t i = list[k];
        for (int column = 0; column < columns.count; ++column) {
          records[at + column] = columns(column, i);
        }
      });

  routes_.to_wire(std::min(leavers + 1, std::ssize(routes)));
  const auto planned = routes_.wire();
  return {planned.begin(), std::find_if(planned.begin(), planned.end(),
                                        [](const Route& route) { return route.count == 0; })};
}

}  // namespace godwit
