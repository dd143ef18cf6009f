# Free flight in 13 GB, for a workstation or a small GPU.
model: drift
domain:
  cells: [256, 256, 256]
time:
  steps: 50
particles:
  count: 2e8
drift:
  speed: 1
expect:
  digest: "486af93d4925da8d"
