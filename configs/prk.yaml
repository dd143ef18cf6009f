# The particle-in-cell benchmark of the Parallel Research Kernels. Particles crowd at the left, and
# move 3 cells right and 2 up on every step.
model: prk
domain:
  cells: [1000, 1000, 1]
time:
  steps: 50
particles:
  count: 4e6
prk:
  k: 1
  m: 2
  distribution: geometric
  rho: 0.99
expect:
  digest: "840f218f206f8aa7"
