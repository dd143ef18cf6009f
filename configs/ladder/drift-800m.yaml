# Free flight in 51 GB, for a GPU of 80 GB.
model: drift
domain:
  cells: [512, 512, 512]
time:
  steps: 50
particles:
  count: 8e8
drift:
  speed: 1
expect:
  digest: "680c50bfbadb3944"
