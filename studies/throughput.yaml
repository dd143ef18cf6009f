# The rate of one rank against its number of particles. On a GPU it shows how many particles
# saturate the device; on a CPU, where they leave each cache. Add counts up to the device's memory.
kind: strong
config: ../configs/drift.yaml
ranks: [1]
repeats: 3
set:
  time.steps: 100
vary:
  particles.count: [1e2, 1e3, 1e4, 1e5, 1e6, 1e7]
