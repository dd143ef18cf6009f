# Free flight in 2 GB, which is past any cache.
model: drift
domain:
  cells: [128, 128, 128]
time:
  steps: 50
particles:
  count: 3.2e7
drift:
  speed: 1
expect:
  digest: "d99f29493ccef607"
