# The Lennard-Jones melt of 16 million atoms, which keep a large GPU busy.
model: md
domain:
  cells: [160, 160, 160]
time:
  steps: 20
  dt: 0.005
md:
  density: 0.8442
  temperature: 1.44
  cutoff: 2.5
expect:
  digest: "34442e02c78622db"
