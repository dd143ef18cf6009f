#include "godwit/run/footprint.hpp"

namespace godwit {

Footprint::Footprint(const Model& model, const Schema& schema, const Domain& domain,
                     const Box& block, const ExchangeSettings& exchange) {
  constexpr double word = sizeof(double);
  const Hints hints = model.hints();
  double staying = 1;
  for (int d = 0; d < 3; ++d) {
    if (block.extent(d) == domain[d].cells) continue;
    staying *= std::max(0.0, 1 - hints.mean_move[d] / (block.extent(d) * domain[d].cell_size()));
  }
  double most = 0;
  for (const Species& species : schema.species) {
    const double count = model.expected_particles(block) * species.abundance;
    most = std::max(most, count);
    particles += Particles::bytes(species, count);
    // A leaver is in an outbox and an inbox, and takes four words in lists. With parts, that holds
    // for a few from this rank and from each face, and other leavers are only holes.
    const double leavers = count * (1 - staying);
    const double parts =
        4.0 * ItemStream::parts_in_flight * static_cast<double>(exchange.part_bytes);
    const double buffered = find_protocol(exchange.protocol).bounds_buffers
                                ? std::min(leavers, parts / (species.columns() * word))
                                : leavers;
    scratch += (buffered * (3 + 2 * species.columns()) + leavers) * word;
  }
  scratch += most * hints.scratch_bytes_per_particle;
  particles += scratch;

  double components = 0;
  for (const Mesh& mesh : schema.meshes) components += mesh.components;
  const Box stored = block.grown(schema.ghost_width);
  const double cells = static_cast<double>(stored.extent(0)) * stored.extent(1) * stored.extent(2);
  const double ghosts = cells - static_cast<double>(block.volume());
  // A ghost is in two message buffers, and at worst is a row of the halo's plan by itself.
  const double grid_scratch =
      cells * hints.scratch_bytes_per_cell + ghosts * (2 * components * word + sizeof(Row));
  grid = cells * components * word + grid_scratch;
  scratch += grid_scratch;
}

}  // namespace godwit
