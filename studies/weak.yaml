# The same cells and particles on each of more and more ranks, with two of the protocols. Add rank
# counts up to the machine's cores.
kind: weak
config: ../configs/drift.yaml
ranks: [1, 2]
repeats: 3
set:
  domain.cells_per_rank: [32, 32, 32]
  particles.per_rank: 1e6
  time.steps: 60
vary:
  exchange.protocol: [nbx, pcx]
