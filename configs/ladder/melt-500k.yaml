# The Lennard-Jones melt of 500,000 atoms, which is past any cache.
model: md
domain:
  cells: [50, 50, 50]
time:
  steps: 100
  dt: 0.005
md:
  density: 0.8442
  temperature: 1.44
  cutoff: 2.5
expect:
  digest: "a85be5dfad82d7fd"
