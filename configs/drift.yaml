# The migration benchmark: free flight in a periodic box. On 2 ranks, 1.6% of the particles
# change rank on every step.
model: drift
domain:
  cells: [64, 64, 64]
time:
  steps: 100
particles:
  count: 4e6
drift:
  speed: 1
expect:
  digest: "d2be5c7b8305dca7"
