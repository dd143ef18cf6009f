# One problem on more and more ranks, with three of the protocols. Add rank counts up to the
# machine's cores.
kind: strong
config: ../configs/drift.yaml
ranks: [1, 2]
repeats: 3
set:
  particles.count: 2e6
  time.steps: 60
vary:
  exchange.protocol: [nbx, pcx, neighbor]
