# The Lennard-Jones melt of 4 million atoms.
model: md
domain:
  cells: [100, 100, 100]
time:
  steps: 50
  dt: 0.005
md:
  density: 0.8442
  temperature: 1.44
  cutoff: 2.5
expect:
  digest: "37f3b90cd82f7c46"
